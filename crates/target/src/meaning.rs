//! What an opcode computes, for the few opcodes that say so.
//!
//! A meaning is a list of assignments, separated by `;` and made at the same time:
//!
//! ```text
//! @0 = fsin(@2); @1 = fcos(@2)
//! branch = ne(@1, 0)
//! ```
//!
//! `@N` is operand `N`, and `branch` says whether a branch is taken. Values are 64-bit integers:
//! a register is sign-extended when read, and a result is cut to its register's width. The
//! functions that start with `f` take the low 32 bits as a float. `is(@N, $name)` tells whether
//! an operand names a certain register, for machines that mark literals that way.

use crate::PReg;
use crate::load::{Fault, Loaded};
use crate::registers::Registers;

/// What an opcode computes. Results that it does not mention stay uninterpreted.
#[derive(Debug, Default)]
pub struct Meaning {
    results: Vec<(usize, Expression)>,
    branch: Option<Expression>,
}

/// A function of an instruction's operands.
#[derive(Debug)]
pub struct Expression(Node);

/// The operands of the instruction that an [`Expression`] is evaluated for.
pub trait OperandValues {
    /// The value of an operand, if it has one.
    fn value(&self, operand: usize) -> Option<i64>;
    /// Whether an operand names this register, if that is known.
    fn is(&self, operand: usize, reg: PReg) -> Option<bool>;
}

#[derive(Debug)]
enum Node {
    Number(i64),
    Operand(usize),
    Is(usize, PReg),
    Select(Box<[Node; 3]>),
    Unary(fn(i64) -> i64, Box<Node>),
    Binary(fn(i64, i64) -> i64, Box<[Node; 2]>),
}

/// How deeply calls may nest.
const DEPTH_LIMIT: usize = 32;

impl Meaning {
    /// The value of the result that is operand `at`.
    pub fn result(&self, at: usize) -> Option<&Expression> {
        self.results.iter().find(|result| result.0 == at).map(|result| &result.1)
    }

    /// The condition under which a branch is taken: any value but zero.
    pub fn branch(&self) -> Option<&Expression> {
        self.branch.as_ref()
    }

    /// Reads the meaning of an opcode that has `operands` operands, implicit ones included.
    pub(crate) fn parse(text: &str, operands: usize, registers: &Registers) -> Loaded<Meaning> {
        let mut meaning = Meaning::default();
        for assignment in text.split(';').map(str::trim).filter(|it| !it.is_empty()) {
            let mut parser = Parser { whole: assignment, rest: assignment, operands, registers };
            let destination = parser.word();
            parser.expect('=')?;
            let value = Expression(parser.node(0)?);
            if !parser.rest.is_empty() {
                return Err(Fault::new(assignment, "has text after its expression"));
            }
            match destination {
                "branch" => meaning.branch = Some(value),
                _ => meaning.results.push((parser.operand(destination)?, value)),
            }
        }
        Ok(meaning)
    }
}

impl Expression {
    /// Its value, unless it needs an operand that has none.
    pub fn evaluate(&self, operands: &impl OperandValues) -> Option<i64> {
        self.0.evaluate(operands)
    }

    /// The operand, if the expression is just that: the instruction is then a move.
    pub fn as_operand(&self) -> Option<usize> {
        if let Node::Operand(at) = self.0 { Some(at) } else { None }
    }
}

impl Node {
    fn evaluate(&self, operands: &impl OperandValues) -> Option<i64> {
        match self {
            Node::Number(number) => Some(*number),
            Node::Operand(at) => operands.value(*at),
            Node::Is(at, reg) => operands.is(*at, *reg).map(i64::from),
            Node::Select(nodes) => {
                let chosen = if nodes[0].evaluate(operands)? != 0 { 1 } else { 2 };
                nodes[chosen].evaluate(operands)
            }
            Node::Unary(apply, node) => node.evaluate(operands).map(apply),
            Node::Binary(apply, nodes) => {
                Some(apply(nodes[0].evaluate(operands)?, nodes[1].evaluate(operands)?))
            }
        }
    }
}

struct Parser<'a> {
    whole: &'a str,
    rest: &'a str,
    operands: usize,
    registers: &'a Registers,
}

impl<'a> Parser<'a> {
    fn word(&mut self) -> &'a str {
        let end = self.rest.find(['(', ')', ',', '=']).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        word.trim()
    }

    fn expect(&mut self, mark: char) -> Loaded<()> {
        let rest = self.rest.strip_prefix(mark);
        let lacks = || Fault::new(self.whole, format_args!("lacks a `{mark}`"));
        self.rest = rest.ok_or_else(lacks)?.trim_start();
        Ok(())
    }

    fn operand(&self, word: &str) -> Loaded<usize> {
        let at = word.strip_prefix('@').and_then(|at| at.parse().ok());
        at.filter(|&at| at < self.operands).ok_or_else(|| Fault::unknown("operand", word))
    }

    fn node(&mut self, depth: usize) -> Loaded<Node> {
        let word = self.word();
        if !self.rest.starts_with('(') {
            let number = match word.strip_prefix("0x") {
                Some(digits) => i64::from_str_radix(digits, 16),
                None => word.parse(),
            };
            return number.map(Node::Number).or_else(|_| self.operand(word).map(Node::Operand));
        }
        if depth == DEPTH_LIMIT {
            return Err(Fault::new(self.whole, format_args!("nests over {DEPTH_LIMIT} deep")));
        }
        self.expect('(')?;
        let node = self.call(word, depth + 1)?;
        self.expect(')')?;
        Ok(node)
    }

    fn call(&mut self, name: &str, depth: usize) -> Loaded<Node> {
        let first = self.node(depth)?;
        if let Some(apply) = unary(name) {
            return Ok(Node::Unary(apply, Box::new(first)));
        }
        let mut next = || self.expect(',').and_then(|()| self.node(depth));
        match (name, binary(name), first) {
            (_, Some(apply), first) => Ok(Node::Binary(apply, Box::new([first, next()?]))),
            ("select", _, first) => Ok(Node::Select(Box::new([first, next()?, next()?]))),
            ("is", _, Node::Operand(at)) => {
                self.expect(',')?;
                let name = self.word().trim_start_matches('$');
                Ok(Node::Is(at, self.registers.named(name)?))
            }
            _ => Err(Fault::unknown("function", name)),
        }
    }
}

fn float(bits: i64) -> f32 {
    f32::from_bits(bits as u32)
}

fn bits(float: f32) -> i64 {
    (float.to_bits() as i32).into()
}

fn unary(name: &str) -> Option<fn(i64) -> i64> {
    Some(match name {
        "neg" => i64::wrapping_neg,
        "abs" => i64::wrapping_abs,
        "not" => |a| !a,
        "u32" => |a| (a as u32).into(),
        "popcount32" => |a| (a as u32).count_ones().into(),
        "clz32" => |a| (a as u32).leading_zeros().into(),
        "ctz32" => |a| (a as u32).trailing_zeros().into(),
        "bitreverse32" => |a| (a as i32).reverse_bits().into(),
        "bswap32" => |a| (a as i32).swap_bytes().into(),
        "fneg" => |a| bits(-float(a)),
        "fabs" => |a| bits(float(a).abs()),
        "ftrunc" => |a| bits(float(a).trunc()),
        "fsin" => |a| bits(float(a).sin()),
        "fcos" => |a| bits(float(a).cos()),
        "ftoi" => |a| (float(a) as i32).into(),
        "itof" => |a| bits(a as f32),
        _ => return None,
    })
}

fn binary(name: &str) -> Option<fn(i64, i64) -> i64> {
    Some(match name {
        "add" => i64::wrapping_add,
        "sub" => i64::wrapping_sub,
        "mul" => i64::wrapping_mul,
        "div" => |a, b| a.checked_div(b).unwrap_or(-1),
        "rem" => |a, b| a.checked_rem(b).unwrap_or(a),
        "min" => i64::min,
        "max" => i64::max,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "shl" => |a, b| a.wrapping_shl(b as u32),
        "shr" => |a, b| a.wrapping_shr(b as u32),
        "eq" => |a, b| (a == b).into(),
        "ne" => |a, b| (a != b).into(),
        "lt" => |a, b| (a < b).into(),
        "le" => |a, b| (a <= b).into(),
        "fadd" => |a, b| bits(float(a) + float(b)),
        "fsub" => |a, b| bits(float(a) - float(b)),
        "fmul" => |a, b| bits(float(a) * float(b)),
        "fdiv" => |a, b| bits(float(a) / float(b)),
        "feq" => |a, b| (float(a) == float(b)).into(),
        "flt" => |a, b| (float(a) < float(b)).into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    impl OperandValues for [Option<i64>; 3] {
        fn value(&self, operand: usize) -> Option<i64> {
            self[operand]
        }

        fn is(&self, _: usize, _: PReg) -> Option<bool> {
            None
        }
    }

    fn value_of(text: &str) -> Result<Option<i64>, ()> {
        let meaning = Meaning::parse(text, 3, &Registers::default()).map_err(drop)?;
        Ok(meaning.result(0).ok_or(())?.evaluate(&[None, Some(7), Some(-2)]))
    }

    #[test]
    fn expressions_have_their_values() {
        assert_eq!(value_of("branch = @1; @0 = sub(mul(@1, @2) , 0x10)"), Ok(Some(-30)));
        assert_eq!(value_of("@0 = ftoi(fdiv(itof(@1), itof(@2)))"), Ok(Some(-3)));
        assert_eq!(value_of("@0 = select(lt(@2, 0), 1, @0)"), Ok(Some(1)));
        assert_eq!(value_of("@0 = add(@0, 1)"), Ok(None));
    }

    #[test]
    fn malformed_meanings_are_refused() {
        let deep = format!("@0 = {}1{}", "neg(".repeat(40), ")".repeat(40));
        for text in ["@0 @1", "@0 = @3", "@0 = add(@1)", "@0 = cube(@1)", "@0 = neg(1))", &deep] {
            assert_eq!(value_of(text), Err(()), "{text}");
        }
    }
}
