//! The look-up tables that are derived from a vocabulary to make encoding fast. They are flat
//! arrays of integers, with no pointers.
//!
//! The build script includes this module to compile the tables of the bundled vocabularies. The
//! library reads those in place from the binary, and others from the table cache. Only the build
//! that wrote tables reads them, so their layout is free to change.

mod atoms;
mod byte_pairs;
mod characters;
mod derivation;
pub(crate) mod image;
mod pairs;
mod perfect_hash;
pub(crate) mod slots;
mod spellings;
mod symbol_ids;
pub(crate) mod words;

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::thread;

use super::plain::BYTE_SYMBOLS;
use crate::definition::alphabet::Alphabet;
use crate::definition::merges::Merges;
use crate::definition::tokens::Tokens;
use crate::error::{Error, Result};
use atoms::AtomTable;
use byte_pairs::BytePairTable;
use characters::CharacterTable;
use derivation::Derivation;
use slots::SlotTable;
use spellings::SpellingTable;
use words::WordTable;

pub(crate) use byte_pairs::Crossing;
pub(crate) use characters::Characters;
pub(crate) use derivation::{MAX_MERGES, NO_ID};
pub(crate) use symbol_ids::IdTable;

pub(crate) use pairs::{PairScratch, PairTable, WALL};
pub(crate) use perfect_hash::fold;

#[derive(Clone)]
pub(crate) struct Tables {
    pub atoms: AtomTable,
    pub words: WordTable,
    spellings: SpellingTable,
    pub pairs: PairTable,
    pub byte_pairs: BytePairTable,
    pub characters: CharacterTable,
    pub ids: IdTable,
    pub slots: SlotTable,
    /// The length of the longest token that only a whole-piece look-up can find, because no merge
    /// makes it. A longer piece can be merged without a look-up. It is 0 if the vocabulary does not
    /// look up whole pieces.
    pub longest_unreachable: usize,
}

impl Tables {
    pub fn compile(tokens: &Tokens, merges: &Merges, alphabet: &Alphabet) -> Result<Self> {
        let (atoms, long_atoms) = AtomTable::compile(tokens, merges, alphabet)?;
        derivation::check_size(tokens, merges, long_atoms.len())?;
        let derived = OnceLock::new();
        let derivation =
            || derived.get_or_init(|| derivation::derive(tokens, merges, &atoms, &long_atoms));
        let by_spelling = || {
            let mut is_whole_piece = vec![merges.whole_pieces_first(); tokens.id_limit() as usize];
            if !merges.whole_pieces_first() {
                let Derivation { joins, ids, .. } = derivation();
                let of_atoms = &ids[..BYTE_SYMBOLS as usize + long_atoms.len()];
                let of_joins = joins.iter().map(|join| &ids[join.symbol as usize]);
                for &id in of_atoms.iter().chain(of_joins).filter(|&&id| id != NO_ID) {
                    is_whole_piece[id as usize] = true;
                }
            }
            let is_whole_piece = |id: u32| is_whole_piece[id as usize];
            let (words, others): (Vec<_>, Vec<_>) =
                tokens.iter().partition(|&(id, token)| words::fits(token) && is_whole_piece(id));
            (WordTable::compile(&words), SpellingTable::compile(&others, is_whole_piece))
        };
        // A second thread builds the word table and the spelling table. If it cannot be started,
        // this thread builds them afterwards.
        thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, by_spelling);
            let joins = &derivation().joins;
            let atom_ids = &derivation().ids[..BYTE_SYMBOLS as usize + long_atoms.len()];
            if matches!(alphabet, Alphabet::EndOfWord(_)) && atom_ids.contains(&NO_ID) {
                return Err(Error::Unsupported(
                    "a vocabulary with an `end_of_word_suffix` must have a token for every byte, \
                     with and without the suffix; use the tokenizers library for this model"
                        .into(),
                ));
            }
            let pairs = PairTable::compile(joins)?;
            let byte_pairs = BytePairTable::compile(tokens, joins);
            let characters = CharacterTable::compile(tokens, joins);
            let (words, spellings) = match helper {
                Ok(helper) => helper.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => by_spelling(),
            };
            let ids = IdTable::compile(derivation());
            let longest_unreachable =
                if merges.whole_pieces_first() { derivation().longest_unreachable } else { 0 };
            let (words, spellings) = (words?, spellings?);
            let atoms = atoms.clone();
            Ok(Self {
                atoms,
                words,
                spellings,
                pairs,
                byte_pairs,
                characters,
                ids,
                slots: SlotTable::compile(tokens),
                longest_unreachable,
            })
        })
    }

    /// The id of the ordinary token with these bytes.
    pub fn token_id(&self, tokens: &Tokens, bytes: &[u8]) -> Option<u32> {
        self.words.get(bytes).or_else(|| Some(self.spellings.get(tokens, bytes)?.id))
    }

    /// The id of `piece`, if it encodes as one token. Use this for pieces that are too long for the
    /// word table.
    #[inline]
    pub fn long_piece_id(&self, tokens: &Tokens, piece: &[u8]) -> Option<u32> {
        self.spellings.get(tokens, piece).filter(|found| found.is_whole_piece).map(|found| found.id)
    }

    pub fn write(&self, image: &mut image::Writer) {
        self.atoms.write(image);
        self.words.write(image);
        self.spellings.write(image);
        self.pairs.write(image);
        self.byte_pairs.write(image);
        self.characters.write(image);
        self.ids.write(image);
        self.slots.write(image);
        image.number(self.longest_unreachable as u64);
    }

    pub fn read(image: &mut image::Reader) -> Self {
        Self {
            atoms: AtomTable::read(image),
            words: WordTable::read(image),
            spellings: SpellingTable::read(image),
            pairs: PairTable::read(image),
            byte_pairs: BytePairTable::read(image),
            characters: CharacterTable::read(image),
            ids: IdTable::read(image),
            slots: SlotTable::read(image),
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
