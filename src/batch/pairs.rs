//! Encodes pairs of texts, such as a query and a passage, each pair to one row.

use std::iter::repeat_n;

use super::encoded_batch::EncodedBatch;
use crate::definition::{PairLayout, PairSlot};
use crate::error::{Error, Result, refused};
use crate::sys::{interrupt, memory};
use crate::text::Text;

/// Which text of a pair loses its last ids, if the two do not fit. These are the strategies of
/// tokenizers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Truncation {
    /// The longer text. If both need more than half of the room, they share it.
    #[default]
    LongestFirst,
    /// The first text. It is an error if the second leaves it no room.
    OnlyFirst,
    /// The second text. It is an error if the first leaves it no room.
    OnlySecond,
}

impl Truncation {
    /// How many ids each text keeps, or `None` if the one that may be cut would have none.
    pub(crate) fn kept(self, [first, second]: [usize; 2], room: usize) -> Option<[usize; 2]> {
        let left_by = |other| room.checked_sub(other).filter(|&left| left > 0);
        match self {
            _ if first + second <= room => Some([first, second]),
            _ if room == 0 => Some([0, 0]),
            Self::OnlyFirst => Some([left_by(second)?, second]),
            Self::OnlySecond => Some([first, left_by(first)?]),
            Self::LongestFirst => {
                let shorter = first.min(second).min(room / 2);
                Some(if first > second {
                    [room - shorter, shorter]
                } else {
                    [shorter, room - shorter]
                })
            }
        }
    }
}

/// The rows of a batch of pairs, from [`Batch::encode_pairs`](crate::Batch::encode_pairs).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EncodedPairs {
    /// The ids of each pair.
    pub ids: EncodedBatch,
    /// The type id of each of those. For BERT, it is 0 for the first text and 1 for the second.
    pub type_ids: EncodedBatch,
}

/// How many ids a layout has besides those of its texts.
pub(crate) fn markers_in(layout: &PairLayout) -> usize {
    layout.iter().filter(|(slot, _)| matches!(slot, PairSlot::Id(_))).count()
}

/// `encode_up_to` gives the first so many ids of each text, with nothing around them.
pub(super) fn encode(
    encode_up_to: impl Fn(usize, &[Text<'_>]) -> Result<EncodedBatch>,
    count: impl Fn(Text<'_>) -> Result<usize>,
    columns @ [first, second]: [&[Text<'_>]; 2],
    layout: &PairLayout,
    max_tokens: usize,
    truncation: Truncation,
) -> Result<EncodedPairs> {
    let (len, other_len, markers) = (first.len(), second.len(), markers_in(layout));
    if len != other_len {
        return Err(refused(format!(
            "there are {len} first texts and {other_len} second ones; give each text its partner"
        )));
    }
    let room = max_tokens.checked_sub(markers).ok_or_else(|| {
        refused(format!("a limit of {max_tokens} tokens leaves no room for the {markers} that go around each pair"))
    })?;
    // One id beyond the room shows that a text does not fit.
    let most = if max_tokens == usize::MAX { usize::MAX } else { room + 1 };
    let own = [encode_up_to(most, first)?, encode_up_to(most, second)?];
    let mut pairs = EncodedPairs::default();
    for index in 0..len {
        let own = own.each_ref().map(|ids| &ids[index]);
        let mut lens = own.map(<[u32]>::len);
        if lens == [most; 2] && room % 2 == 1 {
            // The odd id goes to the text that is really longer.
            for (len, column) in lens.iter_mut().zip(columns) {
                *len = count(column[index]).map_err(|error| error.in_item(index))?;
            }
        }
        let kept = truncation.kept(lens, room).ok_or_else(|| no_room(room).in_item(index))?;
        for (slot, type_id) in layout {
            let ids = match slot {
                PairSlot::First => &own[0][..kept[0]],
                PairSlot::Second => &own[1][..kept[1]],
                PairSlot::Id(id) => std::slice::from_ref(id),
            };
            interrupt::poll(ids.len())?;
            memory::extend(&mut pairs.ids.ids, ids)?;
            memory::reserve(&mut pairs.type_ids.ids, ids.len())?;
            pairs.type_ids.ids.extend(repeat_n(type_id, ids.len()));
        }
        for rows in [&mut pairs.ids, &mut pairs.type_ids] {
            memory::push(&mut rows.offsets, rows.ids.len())?;
        }
    }
    Ok(pairs)
}

fn no_room(room: usize) -> Error {
    refused(format!(
        "the text that may not be cut takes all of the {room} tokens that a pair has room for; \
         raise the limit, or let the longest be cut first"
    ))
}
