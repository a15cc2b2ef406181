//! The look-up tables that make merging fast. The build script includes this module, so it uses only
//! what `build/shared.rs` lists.

mod atoms;
mod byte_pairs;
mod characters;
mod derivation;
mod known_pairs;
mod neighbours;
mod pairs;
mod symbol_ids;

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::thread;

use super::plain::BYTE_SYMBOLS;
use crate::definition::alphabet::Alphabet;
use crate::definition::merges::Merges;
use crate::definition::tokens::Tokens;
use crate::error::{Error, Result};
use crate::model::image::{ImageReader, ImageWriter};
use crate::model::lexicon::{Lexicon, NO_ID};
use atoms::AtomTable;
use byte_pairs::BytePairTable;
use characters::CharacterTable;
use derivation::Derivation;
use symbol_ids::IdTable;

pub(crate) use byte_pairs::Crossing;
pub(crate) use characters::Characters;
pub(crate) use derivation::MAX_MERGES;
pub(crate) use neighbours::NeighbourTable;
pub(crate) use pairs::{PairScratch, PairTable, WALL};

pub(crate) struct BpeTables {
    /// They share their memory with the definition's.
    pub merges: Merges,
    pub atoms: AtomTable,
    pub pairs: PairTable,
    pub byte_pairs: BytePairTable,
    pub characters: CharacterTable,
    pub neighbours: NeighbourTable,
    pub ids: IdTable,
    /// The length of the longest token that only a whole-piece look-up can find, because no merge
    /// makes it. A longer piece can be merged without a look-up. It is 0 if the vocabulary does not
    /// look up whole pieces.
    pub longest_unreachable: usize,
}

impl BpeTables {
    /// Compiles the lexicon too, since the merges decide which tokens are whole pieces.
    pub fn compile(
        tokens: &Tokens,
        merges: &Merges,
        alphabet: &Alphabet,
    ) -> Result<(Lexicon, Self)> {
        let (atoms, long_atoms) = AtomTable::compile(tokens, merges, alphabet)?;
        derivation::check_size(tokens, merges, long_atoms.len())?;
        let derived = OnceLock::new();
        let derivation =
            || derived.get_or_init(|| derivation::derive(tokens, merges, &atoms, &long_atoms));
        let compile_lexicon = || {
            let mut is_whole_piece = vec![merges.whole_pieces_first(); tokens.id_limit() as usize];
            if !merges.whole_pieces_first() {
                let Derivation { joins, ids, .. } = derivation();
                let of_atoms = &ids[..BYTE_SYMBOLS as usize + long_atoms.len()];
                let of_joins = joins.iter().map(|join| &ids[join.symbol as usize]);
                for &id in of_atoms.iter().chain(of_joins).filter(|&&id| id != NO_ID) {
                    is_whole_piece[id as usize] = true;
                }
            }
            Lexicon::compile(tokens, |id| is_whole_piece[id as usize])
        };
        let compile_the_rest = || {
            let (lexicon, joins) = (compile_lexicon(), &derivation().joins);
            let characters = CharacterTable::compile(tokens, joins);
            let neighbours = NeighbourTable::compile(tokens, joins, &characters);
            (lexicon, BytePairTable::compile(tokens, joins), characters, neighbours)
        };
        // The pair table takes about as long as the rest, which a second thread builds. If it cannot be
        // started, this thread does so afterwards.
        let (pairs, (lexicon, byte_pairs, characters, neighbours)) = thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, compile_the_rest);
            let pairs = PairTable::compile(&derivation().joins);
            match helper {
                Ok(helper) => (pairs, helper.join().unwrap_or_else(|panic| resume_unwind(panic))),
                Err(_) => (pairs, compile_the_rest()),
            }
        });
        let atom_ids = &derivation().ids[..BYTE_SYMBOLS as usize + long_atoms.len()];
        if matches!(alphabet, Alphabet::EndOfWord(_)) && atom_ids.contains(&NO_ID) {
            return Err(Error::Unsupported(
                "a vocabulary with an `end_of_word_suffix` must have a token for every byte, \
                 with and without the suffix; use the tokenizers library for this model"
                    .into(),
            ));
        }
        let longest_unreachable =
            if merges.whole_pieces_first() { derivation().longest_unreachable } else { 0 };
        let tables = Self {
            merges: merges.clone(),
            ids: IdTable::compile(derivation()),
            atoms,
            pairs: pairs?,
            byte_pairs,
            characters,
            neighbours,
            longest_unreachable,
        };
        Ok((lexicon?, tables))
    }

    /// The merges as a list of pairs, in order, with one pair for each token that merging reaches. It
    /// is `None` if some half of such a token has no id.
    pub fn merge_list(
        &self,
        lexicon: &Lexicon,
        alphabet: &Alphabet,
    ) -> Result<Option<Vec<[u32; 2]>>> {
        let pairs = last_merges(&lexicon.tokens, &self.merges, alphabet)?.map(|merge| {
            let (left, right) = lexicon.tokens.get(merge.id)?.split_at(merge.left_len);
            Some([lexicon.id(left)?, lexicon.id(right)?])
        });
        Ok(pairs.collect())
    }

    pub fn write(&self, image: &mut ImageWriter) {
        match &self.merges {
            Merges::ByRank => image.number(0),
            Merges::ByScore(priorities) => {
                image.number(1);
                image.array(priorities);
            }
            Merges::Listed { pairs, whole_pieces_first } => {
                image.number(2 + u64::from(*whole_pieces_first));
                image.array(pairs);
            }
        }
        self.atoms.write(image);
        self.pairs.write(image);
        self.byte_pairs.write(image);
        self.characters.write(image);
        self.neighbours.write(image);
        self.ids.write(image);
        image.number(self.longest_unreachable as u64);
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self {
            merges: match image.number() {
                0 => Merges::ByRank,
                1 => Merges::ByScore(image.array()),
                kind => Merges::Listed { pairs: image.array(), whole_pieces_first: kind == 3 },
            },
            atoms: AtomTable::read(image),
            pairs: PairTable::read(image),
            byte_pairs: BytePairTable::read(image),
            characters: CharacterTable::read(image),
            neighbours: NeighbourTable::read(image),
            ids: IdTable::read(image),
            longest_unreachable: image.number() as usize,
        }
    }
}

/// The merge that makes one token.
#[derive(PartialEq, Eq)]
pub(crate) struct LastMerge {
    pub id: u32,
    /// How many of the token's bytes come from its left half.
    pub left_len: usize,
}

/// The merge that makes each token that merging can reach, from the first to run to the last. No
/// other merge ever runs. The vocabulary must be one that compiles.
pub(crate) fn last_merges(
    tokens: &Tokens,
    merges: &Merges,
    alphabet: &Alphabet,
) -> Result<impl Iterator<Item = LastMerge> + use<>> {
    let (atoms, long_atoms) = AtomTable::compile(tokens, merges, alphabet)?;
    let joins = derivation::derive(tokens, merges, &atoms, &long_atoms).joins;
    Ok(joins.into_iter().map(|join| LastMerge { id: join.id, left_len: join.left_len as usize }))
}
