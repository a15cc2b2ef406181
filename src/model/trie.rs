//! A trie of tokens, which finds all those that a text starts with.
//!
//! It is a *double array*. A node is a number, and its edge for a byte is in the slot `node ^ byte`.
//! So a step is one load and one comparison. No two nodes have the same number, so a slot that has
//! the right byte can only be this node's.

use bytemuck::{Pod, Zeroable};

use super::image::{ImageReader, ImageWriter};
use crate::error::{Result, invalid};
use crate::sys::array::Array;
use crate::sys::simd::positions;

/// A node's edges all lie in one block of slots.
const BLOCK: usize = 256;

/// A node is placed in one of the latest blocks. Searching them all would take quadratic time.
const OPEN_BLOCKS: usize = 4;

/// The limit on the number of slots, so that a node fits beside a byte.
const MAX_SLOTS: usize = 1 << 24;

/// The value of a key that only leads to longer ones.
pub(super) const NO_VALUE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Node(u32);

impl Node {
    /// It has no edges, as the first block has none.
    pub const LEAF: Self = Self(1);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Edge {
    /// The node that it leads to, and then the byte on it.
    target_and_byte: u32,
    value: u32,
}

impl Edge {
    /// It would be an edge of the first number in its block, which is never a node.
    fn vacant(slot: usize) -> Self {
        Self { target_and_byte: (slot % BLOCK) as u32, value: NO_VALUE }
    }
}

pub(super) struct Trie {
    edges: Array<Edge>,
    pub root: Node,
}

impl Trie {
    /// Each key must be distinct and not empty.
    pub fn compile(mut keys: Vec<(&[u8], u32)>) -> Result<Self> {
        keys.sort_unstable();
        let (mut slots, mut root) = (Slots::new(), Node::LEAF);
        // Each task is the keys below one node, its depth, and the slot of the edge that leads to it.
        let mut tasks = Vec::from_iter((!keys.is_empty()).then_some((&keys[..], 0, None)));
        let mut bytes = Vec::new();
        while let Some((keys, depth, parent)) = tasks.pop() {
            let groups = || keys.chunk_by(|one, other| one.0[depth] == other.0[depth]);
            bytes.clear();
            bytes.extend(groups().map(|group| usize::from(group[0].0[depth])));
            let node = slots.place(&bytes)?;
            match parent {
                Some(slot) => slots.lead(slot, node),
                None => root = Node(node as u32),
            }
            for (mut group, &byte) in groups().zip(&bytes) {
                if group[0].0.len() == depth + 1 {
                    (slots.edges[node ^ byte].value, group) = (group[0].1, &group[1..]);
                }
                tasks.extend((!group.is_empty()).then_some((group, depth + 1, Some(node ^ byte))));
            }
        }
        Ok(Self { edges: slots.edges.into(), root })
    }

    /// Follows `text` from `node` as far as it goes, and returns the node at its end, if it gets there.
    /// For each byte on the way, it visits the length so far and the value, which may be [`NO_VALUE`].
    #[inline(always)]
    pub fn walk(
        &self,
        mut node: Node,
        text: &[u8],
        mut visit: impl FnMut(usize, u32),
    ) -> Option<Node> {
        let edges = &*self.edges;
        for (at, &byte) in text.iter().enumerate() {
            let edge = edges[(node.0 ^ u32::from(byte)) as usize];
            if edge.target_and_byte as u8 != byte {
                return None;
            }
            visit(at + 1, edge.value);
            node = Node(edge.target_and_byte >> 8);
        }
        Some(node)
    }

    pub fn write(&self, image: &mut ImageWriter) {
        image.array(&self.edges);
        image.number(self.root.0.into());
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self { edges: image.array(), root: Node(image.number() as u32) }
    }
}

/// The slots of a trie that is being built.
struct Slots {
    edges: Vec<Edge>,
    /// One bit for each slot that is vacant, and one for each number that can still be a node.
    vacant: Vec<u64>,
    unused: Vec<u64>,
}

fn has(bits: &[u64], index: usize) -> bool {
    bits[index / 64] >> (index % 64) & 1 == 1
}

fn take(bits: &mut [u64], index: usize) {
    bits[index / 64] &= !(1 << (index % 64));
}

impl Slots {
    fn new() -> Self {
        let none = vec![0; BLOCK / 64];
        Self { edges: (0..BLOCK).map(Edge::vacant).collect(), vacant: none.clone(), unused: none }
    }

    /// Finds a number for a node that has edges for `bytes`, and makes those lead to leaves.
    fn place(&mut self, bytes: &[usize]) -> Result<usize> {
        let open = self.vacant.len().saturating_sub(OPEN_BLOCKS * BLOCK / 64)..self.vacant.len();
        let vacant =
            open.flat_map(|word| positions(self.vacant[word]).map(move |bit| word * 64 + bit));
        let fits = |&node: &usize| {
            has(&self.unused, node) && bytes.iter().all(|byte| has(&self.vacant, node ^ byte))
        };
        let found = vacant.map(|slot| slot ^ bytes[0]).find(fits);
        let node = found.map_or_else(|| self.add_block().map(|start| start + 1), Ok)?;
        take(&mut self.unused, node);
        for &byte in bytes {
            take(&mut self.vacant, node ^ byte);
            self.edges[node ^ byte].target_and_byte = Node::LEAF.0 << 8 | byte as u32;
        }
        Ok(node)
    }

    fn lead(&mut self, slot: usize, node: usize) {
        let edge = &mut self.edges[slot].target_and_byte;
        *edge = (node as u32) << 8 | *edge & 0xff;
    }

    fn add_block(&mut self) -> Result<usize> {
        let start = self.edges.len();
        if start == MAX_SLOTS {
            return Err(invalid("the tokens add up to more than the limit of about 16 MiB"));
        }
        self.edges.extend((0..BLOCK).map(Edge::vacant));
        self.vacant.extend([u64::MAX; BLOCK / 64]);
        self.unused.extend([u64::MAX; BLOCK / 64]);
        take(&mut self.unused, start);
        Ok(start)
    }
}
