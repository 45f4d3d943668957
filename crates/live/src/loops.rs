//! The loop nesting forest, after Havlak, "Nesting of Reducible and Irreducible Loops" (1997).
//!
//! The header of a loop is the target of an edge that retreats in a depth-first search. Its body
//! is every descendant of the header that reaches such an edge through descendants. On a
//! reducible graph these are the natural loops. Headers are visited innermost first, and a
//! finished loop is collapsed into its header by union-find.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use ralab_mir::Block;

use crate::Cfg;
use crate::graph::{Lists, NONE, find_root};

/// A loop. It is numbered after the loops that contain it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// The loops of a function. Unreachable blocks are in none.
#[derive(Clone, Debug)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    /// For each block, its innermost loop and its position in `order`.
    places: Vec<(Option<Loop>, u32)>,
    order: Vec<Block>,
}

#[derive(Clone, Debug)]
struct LoopData {
    parent: Option<Loop>,
    depth: u32,
    is_irreducible: bool,
    blocks: Range<u32>,
}

/// Havlak's result, by depth-first number.
struct Nesting {
    /// The header of the closest loop around each block, other than the loop that it heads.
    headers: Vec<u32>,
    is_header: Vec<bool>,
    is_irreducible: Vec<bool>,
}

impl Loops {
    /// Finds the loops.
    pub fn compute(cfg: &Cfg) -> Loops {
        let nesting = Nesting::find(cfg);
        let outside = cfg.tree.nodes.len() as u32;
        let numbers = cfg.reverse_post_order().iter().map(|it| cfg.tree.numbers[it.index()]);
        let members = numbers.map(|it| (nesting.headers[it as usize].min(outside), it));
        let members = Lists::group(outside as usize + 1, members);
        let mut this = Loops {
            loops: PrimaryMap::new(),
            places: vec![(None, NONE); cfg.tree.numbers.len()],
            order: Vec::with_capacity(outside as usize),
        };
        let mut open = vec![(None::<Loop>, members.get(outside).iter())];
        while let Some((current, rest)) = open.last_mut() {
            let (mut current, position) = (*current, this.order.len() as u32);
            let Some(&number) = rest.next() else {
                current.inspect(|&it| this.loops[it].blocks.end = position);
                open.pop();
                continue;
            };
            if nesting.is_header[number as usize] {
                current = Some(this.loops.push(LoopData {
                    parent: current,
                    depth: open.len() as u32,
                    is_irreducible: nesting.is_irreducible[number as usize],
                    blocks: position..position,
                }));
                open.push((current, members.get(number).iter()));
            }
            let block = Block::from_u32(cfg.tree.nodes[number as usize]);
            this.places[block.index()] = (current, position);
            this.order.push(block);
        }
        this
    }

    /// Every loop, each before those inside it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    /// The smallest loop that contains a block.
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.places[block.index()].0
    }

    /// How many loops contain a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |it| self.loops[it].depth)
    }

    /// The loop that a block is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&it| self.header(it) == block)
    }

    /// The block that a loop's back edges go to.
    pub fn header(&self, of: Loop) -> Block {
        self.blocks(of)[0]
    }

    /// The smallest other loop that contains a loop.
    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent
    }

    /// A loop's blocks with those of the loops inside it: a stretch of [`order`](Self::order).
    pub fn blocks(&self, of: Loop) -> &[Block] {
        let Range { start, end } = self.loops[of].blocks;
        &self.order[start as usize..end as usize]
    }

    /// Whether a block is in a loop, at any depth.
    pub fn contains(&self, of: Loop, block: Block) -> bool {
        self.loops[of].blocks.contains(&self.places[block.index()].1)
    }

    /// Whether a loop can be entered at another block than its header.
    pub fn is_irreducible(&self, of: Loop) -> bool {
        self.loops[of].is_irreducible
    }

    /// The reachable blocks with each loop in one stretch, header first. If no loop is
    /// irreducible, only back edges go backward in it.
    pub fn order(&self) -> &[Block] {
        &self.order
    }
}

impl Nesting {
    fn find(cfg: &Cfg) -> Nesting {
        let (tree, len) = (&cfg.tree, cfg.tree.nodes.len());
        let sources = |number: u32| {
            let blocks = cfg.predecessors(Block::from_u32(tree.nodes[number as usize])).iter();
            blocks.map(|block| tree.numbers[block.index()]).filter(|&source| source != NONE)
        };
        let (mut headers, mut is_header) = (vec![NONE; len], vec![false; len]);
        let mut is_irreducible = vec![false; len];
        let mut collapsed: Vec<u32> = (0..len as u32).collect();
        let mut side_entries = vec![Vec::new(); len];
        let mut pending = Vec::new();
        for header in (0..len as u32).rev() {
            pending.extend(sources(header).filter(|&source| tree.descends(source, header)));
            is_header[header as usize] = !pending.is_empty();
            while let Some(source) = pending.pop() {
                let member = find_root(&mut collapsed, source);
                if !tree.descends(member, header) {
                    is_irreducible[header as usize] = true;
                    side_entries[header as usize].push(member);
                } else if member != header {
                    collapsed[member as usize] = header;
                    headers[member as usize] = header;
                    pending.extend(sources(member));
                    pending.extend(std::mem::take(&mut side_entries[member as usize]));
                }
            }
            side_entries[header as usize].sort_unstable();
            side_entries[header as usize].dedup();
        }
        Nesting { headers, is_header, is_irreducible }
    }
}
