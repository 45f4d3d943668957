//! Blocks: their headers, successors, live-in lists and bundles.

use ralab_mir::{Block, BlockFlags, Edge, Operand, Probability};
use ralab_target::{Opcode, OpcodeFlags};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::operand::physical_register;
use crate::cursor::{Cursor, Excerpt};
use crate::error::{AtLine, Located, Parsed};

/// The lines that are neither blank nor comments, trimmed.
pub fn significant_lines(body: Excerpt<'_>) -> Vec<Excerpt<'_>> {
    let lines = body.lines().map(|line| Excerpt { text: line.text.trim_ascii(), ..line });
    lines.filter(|line| !line.text.is_empty() && !line.text.starts_with([';', '#'])).collect()
}

fn is_header(line: &Excerpt<'_>) -> bool {
    line.text.starts_with("bb.")
}

/// What is known of a block while its lines are read.
struct OpenBlock {
    block: Block,
    /// The successors with their weights, if they are listed.
    listed: Option<Vec<(Block, u64)>>,
    in_bundle: bool,
}

impl Builder {
    /// Makes the blocks, so that anything can refer to them.
    pub fn declare_blocks(&mut self, lines: &[Excerpt<'_>]) -> Located<()> {
        if let Some(first) = lines.first().filter(|line| !is_header(line)) {
            return Err(Cursor::new(first.text).expected("a block, such as `bb.0:`"))
                .at_line(first.line);
        }
        let mut headers = lines.iter().filter(|line| is_header(line));
        headers.try_for_each(|header| self.declare_block(header).at_line(header.line))
    }

    fn declare_block(&mut self, line: &Excerpt<'_>) -> Parsed<()> {
        let mut cursor = Cursor::new(&line.text["bb.".len()..]);
        let number = cursor.number::<i32>()?.cast_unsigned();
        let header = cursor.balanced(b":;")?;
        cursor.expect(":")?;
        expect_end(&cursor)?;
        let block = self.function.add_numbered_block(number);
        if self.blocks.insert(number, block).is_some() {
            return Err(format!("there are two blocks bb.{number}"));
        }
        self.block_lines[block] = line.line;
        self.function.layout.push(block);
        self.function[block].header = self.function.keep(header);
        self.function[block].flags = block_flags(header);
        Ok(())
    }

    /// Fills the blocks that were declared from the same lines.
    pub fn read_blocks(&mut self, lines: &[Excerpt<'_>]) -> Located<()> {
        self.function.insts.reserve(lines.len());
        for (position, lines) in lines.chunk_by(|_, line| !is_header(line)).enumerate() {
            let block = self.function.layout[position];
            self.function[block].insts.reserve(lines.len() - 1);
            let mut open = OpenBlock { block, listed: None, in_bundle: false };
            for line in &lines[1..] {
                self.line = line.line;
                self.read_line(&mut open, Cursor::new(line.text)).at_line(line.line)?;
            }
            if open.in_bundle {
                return Err("the block ends inside a bundle; expected `}`".to_owned())
                    .at_line(self.line);
            }
            let next = self.function.layout.get(position + 1).copied();
            let weighted = open.listed.unwrap_or_else(|| self.inferred_successors(block, next));
            self.function[block].successors = edges(weighted).collect();
        }
        Ok(())
    }

    fn read_line(&mut self, open: &mut OpenBlock, mut cursor: Cursor<'_>) -> Parsed<()> {
        if cursor.eat("successors:") {
            let listed = open.listed.get_or_insert_default();
            return read_list(cursor, |cursor| self.successor(cursor).map(|it| listed.push(it)));
        }
        if cursor.eat("liveins:") {
            return read_list(cursor, |cursor| {
                let reg = physical_register(self.target, cursor)?;
                let mask = cursor.eat_token(":").then(|| cursor.number()).transpose()?;
                self.function[open.block].live_ins.push((reg, mask));
                Ok(())
            });
        }
        cursor.skip_space();
        while !cursor.at_end() {
            if open.in_bundle && cursor.eat_token("}") {
                open.in_bundle = false;
                continue;
            }
            let mut data = self.instruction(&mut cursor)?;
            let is_debug = self.target.opcode(data.opcode).flags.contains(OpcodeFlags::DEBUG);
            data.bundled = open.in_bundle && !is_debug;
            let inst = self.function.insts.push(data);
            let block = &mut self.function[open.block];
            if is_debug { &mut block.debug_insts } else { &mut block.insts }.push(inst);
            if !open.in_bundle && cursor.eat_token("{") {
                open.in_bundle = true;
            } else if !(open.in_bundle && cursor.peek() == b'}') {
                return expect_end(&cursor);
            }
        }
        Ok(())
    }

    fn successor(&self, cursor: &mut Cursor<'_>) -> Parsed<(Block, u64)> {
        let block = self.block_reference(cursor)?;
        if !cursor.eat_token("(") {
            return Ok((block, 0));
        }
        let weight = cursor.number::<u32>()?;
        cursor.expect(")")?;
        Ok((block, weight.into()))
    }

    /// LLVM's `guessSuccessors`: the blocks that operands name, then the next block unless the
    /// last instruction or bundle is a barrier.
    fn inferred_successors(&self, block: Block, next: Option<Block>) -> Vec<(Block, u64)> {
        let function = &self.function;
        let insts = &function[block].insts;
        let heads = insts
            .iter()
            .map(|&it| &function[it])
            .filter(|it| !it.bundled && it.opcode != Opcode::PHI);
        let named = heads.flat_map(|it| &it.operands).filter_map(|operand| match operand {
            Operand::Block(to) => Some(*to),
            _ => None,
        });
        let last_bundle =
            &insts[insts.iter().rposition(|&it| !function[it].bundled).unwrap_or(0)..];
        let stops = last_bundle.iter().any(|&it| function.flags(it).contains(OpcodeFlags::BARRIER));
        named.chain(next.filter(|_| !stops)).map(|to| (to, 0)).collect()
    }
}

fn expect_end(cursor: &Cursor<'_>) -> Parsed<()> {
    if cursor.at_end() { Ok(()) } else { Err(cursor.expected("the end of the line")) }
}

fn read_list<'a>(
    mut cursor: Cursor<'a>,
    mut item: impl FnMut(&mut Cursor<'a>) -> Parsed<()>,
) -> Parsed<()> {
    cursor.skip_space();
    let mut has_more = !cursor.at_end();
    while has_more {
        item(&mut cursor)?;
        has_more = cursor.eat_token(",");
    }
    expect_end(&cursor)
}

fn block_flags(header: &str) -> BlockFlags {
    let attributes = header.split_once('(').map_or("", |(_, attributes)| attributes);
    let flag = |word| match word {
        "landing-pad" => BlockFlags::LANDING_PAD,
        "inlineasm-br-indirect-target" => BlockFlags::ASM_GOTO_TARGET,
        "machine-block-address-taken" | "ir-block-address-taken" => BlockFlags::ADDRESS_TAKEN,
        _ => BlockFlags::empty(),
    };
    attributes.split([' ', ',', ')']).map(flag).collect()
}

/// Merges repeated successors, and scales the weights to probabilities as LLVM does. Weights that
/// are probabilities but for rounding stay as they are, so that LLVM reads back what it wrote.
fn edges(mut weighted: Vec<(Block, u64)>) -> impl Iterator<Item = Edge> {
    if !matches!(weighted[..], [] | [_]) && !matches!(weighted[..], [a, b] if a.0 != b.0) {
        let mut totals = FxHashMap::<Block, u64>::default();
        weighted.iter().for_each(|&(to, weight)| *totals.entry(to).or_default() += weight);
        weighted.retain_mut(|(to, weight)| totals.remove(to).map(|it| *weight = it).is_some());
    }
    let (ways, one) = (weighted.len(), u128::from(Probability::ONE.0));
    let sum: u128 = weighted.iter().map(|&(_, weight)| u128::from(weight)).sum();
    weighted.into_iter().map(move |(to, weight)| {
        let probability = match sum {
            0 => Probability::share(ways),
            _ if sum.abs_diff(one) <= ways as u128 => Probability(weight.min(one as u64) as u32),
            _ => Probability(((u128::from(weight) * one + sum / 2) / sum) as u32),
        };
        Edge { to, probability }
    })
}
