//! A regex as a graph of nodes, with the meaning that a backtracking engine gives it.
//!
//! Whether a node leads to a match depends only on the text from its position on, and on the one
//! character before. So every node's [`Outcome`] at a position follows from the outcomes at the
//! next position, and nothing need be tried twice.

use fancy_regex::internal::{FLAG_MULTI, FLAG_ONIGURUMA_MODE, FLAG_UNICODE};
use fancy_regex::{Assertion, Expr, LookAround};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};
use rustc_hash::FxHashMap;

use super::oniguruma;
use crate::definition::{Regex, Syntax};

const MAX_NODES: usize = 4096;

/// What comes of running a node at some position: [`SUCCESS`], [`FAILURE`], or a depth `d` between
/// them. A depth means a failure after the end of an atomic group. No fork inside that group, that
/// is at depth `d` or more, may try its second branch.
pub(super) type Outcome = u8;
pub(super) const SUCCESS: Outcome = 0;
pub(super) const FAILURE: Outcome = u8::MAX;

/// `next`, `first`, `second` and `entry` are indexes of nodes. `set` is an index into
/// [`RegexProgram::sets`]. `depth` is the number of atomic groups around a node.
#[derive(Clone, Copy)]
pub(super) enum Node {
    /// The end of the regex, or of a look-ahead.
    Accept,
    /// Takes one character of a set.
    Take {
        set: usize,
        next: usize,
    },
    Fork {
        first: usize,
        second: usize,
        depth: u8,
    },
    Ahead {
        entry: usize,
        negated: bool,
        next: usize,
    },
    /// Looks behind by one character.
    Behind {
        set: usize,
        negated: bool,
        next: usize,
    },
    EnterAtomic {
        depth: u8,
        next: usize,
    },
    LeaveAtomic {
        depth: u8,
        next: usize,
    },
}

const ACCEPT: usize = 0;

#[derive(Default)]
pub(super) struct RegexProgram {
    pub nodes: Vec<Node>,
    /// Whether each node is inside a look-ahead.
    pub only_looks: Vec<bool>,
    pub entry: usize,
    pub sets: Vec<ClassUnicode>,
    /// Every node, after all those that it leads to without taking a character.
    order: Vec<usize>,
}

impl RegexProgram {
    /// Returns `None` if the regex is not valid, is too large, or has a construct with no node.
    pub fn compile(regex: &Regex) -> Option<Self> {
        let mut builder = ProgramBuilder::default();
        builder.add(Node::Accept)?;
        builder.program.entry = builder.expression(&parse(regex)?, ACCEPT)?;
        builder.program.sort();
        Some(builder.program)
    }

    fn sort(&mut self) {
        let mut is_seen = vec![false; self.nodes.len()];
        let mut stack: Vec<_> = (0..self.nodes.len()).map(|node| (node, false)).collect();
        while let Some((node, is_ready)) = stack.pop() {
            if is_ready {
                self.order.push(node);
            } else if !std::mem::replace(&mut is_seen[node], true) {
                stack.push((node, true));
                match self.nodes[node] {
                    Node::Accept | Node::Take { .. } => {}
                    Node::Fork { first, second, .. }
                    | Node::Ahead { entry: first, next: second, .. } => {
                        stack.extend([(first, false), (second, false)]);
                    }
                    Node::Behind { next, .. }
                    | Node::EnterAtomic { next, .. }
                    | Node::LeaveAtomic { next, .. } => stack.push((next, false)),
                }
            }
        }
    }

    /// Given the `outcomes` of the `Take` nodes at a position, fills in those of the others.
    /// `is_behind` says whether the character before that position is in a set.
    pub fn evaluate(&self, outcomes: &mut [Outcome], is_behind: impl Fn(usize) -> bool) {
        for &node in &self.order {
            let go_on_if = |holds: bool, next: usize| if holds { outcomes[next] } else { FAILURE };
            outcomes[node] = match self.nodes[node] {
                Node::Accept => SUCCESS,
                Node::Take { .. } => continue,
                Node::Fork { first, depth, .. } if outcomes[first] <= depth => outcomes[first],
                Node::Fork { second, .. } => outcomes[second],
                Node::Ahead { entry, negated, next } => {
                    go_on_if((outcomes[entry] == SUCCESS) != negated, next)
                }
                Node::Behind { set, negated, next } => go_on_if(is_behind(set) != negated, next),
                Node::EnterAtomic { depth, next } => go_on_if(outcomes[next] < depth, next),
                Node::LeaveAtomic { depth, next } => outcomes[next].min(depth),
            };
        }
    }

    /// Follows the match from `node`, whose outcome is a success, until it takes a character.
    /// Returns the node after that, or `None` if the match ends here.
    pub fn follow(&self, mut node: usize, outcomes: &[Outcome]) -> Option<usize> {
        loop {
            node = match self.nodes[node] {
                Node::Accept => return None,
                Node::Take { next, .. } => return Some(next),
                Node::Fork { first, .. } if outcomes[first] == SUCCESS => first,
                Node::Fork { second: next, .. }
                | Node::Ahead { next, .. }
                | Node::Behind { next, .. }
                | Node::EnterAtomic { next, .. }
                | Node::LeaveAtomic { next, .. } => next,
            };
        }
    }
}

fn parse(regex: &Regex) -> Option<Expr> {
    let tree = match regex.syntax {
        Syntax::Fancy => Expr::parse_tree(&regex.text),
        Syntax::Oniguruma => Expr::parse_tree_with_flags(
            &oniguruma::translate(&regex.text),
            FLAG_UNICODE | FLAG_MULTI | FLAG_ONIGURUMA_MODE,
        ),
    };
    tree.ok().map(|tree| tree.expr)
}

/// Whether `regex` may have an empty match.
pub(crate) fn may_match_nothing(regex: &Regex) -> bool {
    parse(regex).is_none_or(|expr| may_be_empty(&expr))
}

/// Builds a program from its end to its start. Each method takes the node that comes next, and
/// returns its own first node.
#[derive(Default)]
struct ProgramBuilder {
    program: RegexProgram,
    /// The set of each class that has been parsed, by its text and whether it ignores case.
    parsed: FxHashMap<(String, bool), usize>,
    depth: u8,
    only_looks: bool,
}

impl ProgramBuilder {
    fn add(&mut self, node: Node) -> Option<usize> {
        self.program.nodes.push(node);
        self.program.only_looks.push(self.only_looks);
        Some(self.program.nodes.len() - 1).filter(|&index| index < MAX_NODES)
    }

    fn fork(&mut self, first: usize, second: usize) -> Option<usize> {
        self.add(Node::Fork { first, second, depth: self.depth })
    }

    fn expression(&mut self, expr: &Expr, next: usize) -> Option<usize> {
        match expr {
            Expr::Empty => Some(next),
            Expr::Group(inner) => self.expression(inner, next),
            Expr::Literal { val, casei } => val.chars().try_rfold(next, |next, character| {
                let set = self.literal(character, *casei)?;
                self.add(Node::Take { set, next })
            }),
            Expr::Concat(items) => {
                items.iter().try_rfold(next, |next, item| self.expression(item, next))
            }
            Expr::Alt(branches) => {
                let (last, earlier) = branches.split_last()?;
                earlier.iter().try_rfold(self.expression(last, next)?, |second, branch| {
                    let first = self.expression(branch, next)?;
                    self.fork(first, second)
                })
            }
            &Expr::Repeat { ref child, lo, hi, greedy } => self.repeat(child, lo, hi, greedy, next),
            Expr::AtomicGroup(inner) => {
                self.depth = self.depth.checked_add(1).filter(|&depth| depth < FAILURE)?;
                let depth = self.depth;
                let leave = self.add(Node::LeaveAtomic { depth, next })?;
                let next = self.expression(inner, leave)?;
                self.depth -= 1;
                self.add(Node::EnterAtomic { depth, next })
            }
            Expr::LookAround(inner, kind) => self.look_around(inner, *kind, next),
            Expr::Assertion(assertion) => {
                self.expression(&Expr::parse_tree(as_look_around(*assertion)?).ok()?.expr, next)
            }
            _ => {
                let set = self.one_character(expr)?;
                self.add(Node::Take { set, next })
            }
        }
    }

    fn repeat(
        &mut self,
        child: &Expr,
        min: usize,
        max: usize,
        is_greedy: bool,
        next: usize,
    ) -> Option<usize> {
        // Engines disagree on when to stop repeating an empty match.
        if min > max || max > 1 && may_be_empty(child) {
            return None;
        }
        let depth = self.depth;
        let again_or_not = |again: usize| match is_greedy {
            true => Node::Fork { first: again, second: next, depth },
            false => Node::Fork { first: next, second: again, depth },
        };
        let (mut first, mut needed) = (next, min);
        if max == usize::MAX {
            let fork = self.add(Node::Accept)?;
            let body = self.expression(child, fork)?;
            self.program.nodes[fork] = again_or_not(body);
            (first, needed) = if min == 0 { (fork, 0) } else { (body, min - 1) };
        } else {
            for _ in min..max {
                let body = self.expression(child, first)?;
                first = self.add(again_or_not(body))?;
            }
        }
        (0..needed).try_fold(first, |next, _| self.expression(child, next))
    }

    fn look_around(&mut self, inner: &Expr, kind: LookAround, next: usize) -> Option<usize> {
        let negated = matches!(kind, LookAround::LookAheadNeg | LookAround::LookBehindNeg);
        if matches!(kind, LookAround::LookBehind | LookAround::LookBehindNeg) {
            let set = self.one_character(inner)?;
            return self.add(Node::Behind { set, negated, next });
        }
        let outer = (self.depth, self.only_looks);
        (self.depth, self.only_looks) = (0, true);
        let entry = self.expression(inner, ACCEPT)?;
        (self.depth, self.only_looks) = outer;
        self.add(Node::Ahead { entry, negated, next })
    }

    /// The set of an expression that matches exactly one character.
    fn one_character(&mut self, expr: &Expr) -> Option<usize> {
        match expr {
            Expr::Any { newline: true, .. } => self.set("(?s:.)", false),
            Expr::Any { crlf, .. } => self.set(if *crlf { r"[^\r\n]" } else { r"[^\n]" }, false),
            Expr::Delegate { inner, casei } => self.set(inner, *casei),
            Expr::Literal { val, casei } => self.literal(val.parse().ok()?, *casei),
            Expr::LiteralBytes { bytes } if bytes.len() == 1 => {
                self.literal(bytes[0].into(), false)
            }
            _ => None,
        }
    }

    fn literal(&mut self, character: char, ignores_case: bool) -> Option<usize> {
        self.set(&format!(r"\x{{{:x}}}", u32::from(character)), ignores_case)
    }

    fn set(&mut self, class: &str, ignores_case: bool) -> Option<usize> {
        let key = (class.to_owned(), ignores_case);
        if let Some(&set) = self.parsed.get(&key) {
            return Some(set);
        }
        let parsed = ParserBuilder::new().case_insensitive(ignores_case).build().parse(class);
        self.program.sets.push(match parsed.ok()?.into_kind() {
            HirKind::Class(Class::Unicode(set)) => set,
            HirKind::Class(Class::Bytes(set)) => set.to_unicode_class()?,
            HirKind::Literal(literal) => {
                let character = str::from_utf8(&literal.0).ok()?.parse().ok()?;
                ClassUnicode::new([ClassUnicodeRange::new(character, character)])
            }
            _ => return None,
        });
        Some(*self.parsed.entry(key).or_insert(self.program.sets.len() - 1))
    }
}

fn as_look_around(assertion: Assertion) -> Option<&'static str> {
    Some(match assertion {
        Assertion::StartText => r"(?<![\s\S])",
        Assertion::EndText => r"(?![\s\S])",
        Assertion::StartLine { crlf: false } => r"(?<![^\n])",
        Assertion::StartLineOniguruma { crlf: false } => r"(?<![\s\S])|(?<=\n)(?=[\s\S])",
        Assertion::EndLine { crlf: false } => r"(?![^\n])",
        Assertion::WordBoundary => r"(?<=\w)(?!\w)|(?<!\w)(?=\w)",
        Assertion::NotWordBoundary => r"(?<=\w)(?=\w)|(?<!\w)(?!\w)",
        _ => return None,
    })
}

fn may_be_empty(expr: &Expr) -> bool {
    match expr {
        Expr::Any { .. } | Expr::Delegate { .. } | Expr::LiteralBytes { .. } => false,
        Expr::Literal { val, .. } => val.is_empty(),
        Expr::Concat(items) => items.iter().all(may_be_empty),
        Expr::Alt(branches) => branches.iter().any(may_be_empty),
        Expr::Group(inner) => may_be_empty(inner),
        Expr::AtomicGroup(inner) => may_be_empty(inner),
        Expr::Repeat { child, lo, .. } => *lo == 0 || may_be_empty(child),
        _ => true,
    }
}
