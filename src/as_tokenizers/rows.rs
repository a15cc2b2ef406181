//! Plans the rows of a call, and then writes any column of them. A row is the model's layout, with a
//! window of each sequence in its place.

use std::iter::repeat_n;
use std::ops::Range;

use super::offsets::Placed;
use super::settings::{CallSettings, Inputs, Limit};
use super::word_ids::word_ids;
use crate::batch::padded::Padding;
use crate::batch::pairs::markers_in;
use crate::batch::{Batch, Truncation};
use crate::definition::{Definition, PairLayout, PairSlot};
use crate::engine::Runner;
use crate::error::Result;
use crate::formats::PostProcessor;
use crate::sys::memory;
use crate::sys::threads::each;
use crate::text::{Side, Text};

/// The word id or sequence id of a marker or of padding.
pub const NO_INDEX: u32 = u32::MAX;

/// One number for each place of a row.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// It takes the ids that came with the rows.
    Ids(&'a [u32]),
    /// `token_type_ids`
    TypeIds,
    /// `attention_mask`
    Attention,
    /// `special_tokens_mask`
    Special,
    /// `sequence_ids`
    SequenceIds,
    /// It takes the word ids of each sequence.
    WordIds(&'a [Vec<u32>]),
}

#[derive(Debug)]
struct Row {
    input: usize,
    windows: [Range<usize>; 2],
    /// Whether each window is a later one.
    overflows: [bool; 2],
}

/// The rows of one call, without their ids.
#[derive(Debug)]
pub struct Rows {
    settings: CallSettings,
    layout: PairLayout,
    /// tokenizers gives a later window the index of its sequence as its type id, unless this is set.
    types_overflow: bool,
    inputs: usize,
    /// Where each sequence's ids start, among all the ids.
    starts: Vec<usize>,
    /// The same for each word, if the sequences came as words.
    word_starts: Vec<usize>,
    rows: Vec<Row>,
    padding: Padding,
}

fn layout_of(
    Definition { rules, description, .. }: &Definition,
    are_pairs: bool,
    adds_special: bool,
) -> PairLayout {
    let mut layout = if are_pairs {
        description.pair_layout(&rules.markers)
    } else {
        rules.markers.for_each_of_two()
    };
    layout.truncate(if are_pairs { usize::MAX } else { rules.markers.len() + 1 });
    layout.retain(|(slot, _)| adds_special || !matches!(slot, PairSlot::Id(_)));
    layout
}

impl Rows {
    /// Encodes `inputs` into `spare`, and returns the rows and all their ids.
    pub(crate) fn encode(
        runner: Runner<'_>,
        threads: usize,
        processor: &PostProcessor,
        inputs: Inputs<'_>,
        settings: CallSettings,
        spare: Vec<u32>,
    ) -> Result<Option<(Self, Vec<u32>)>> {
        let definition = &runner.engine.definition;
        let layout = layout_of(definition, inputs.are_pairs, settings.adds_special);
        let texts =
            layout.iter().map(|slot| slot.0).filter(|slot| !matches!(slot, PairSlot::Id(_)));
        let room = settings
            .limit
            .map_or(usize::MAX, |limit| limit.max_length.saturating_sub(markers_in(&layout)));
        if inputs.are_pairs
            && !(processor.is_regular && texts.eq([PairSlot::First, PairSlot::Second]))
            || settings.limit.is_some_and(|limit| {
                limit.stride >= room
                    || limit.max_length.wrapping_sub(definition.rules.markers.len()) < limit.stride
            })
        {
            return Ok(None);
        }
        let needs_all = inputs.are_pairs
            || inputs.word_bounds.is_some()
            || settings.overflows
            || settings.limit.is_none_or(|limit| {
                limit.side == Side::Left || limit.strategy == Truncation::OnlySecond
            });
        let (policy, most) = (settings.policy(), if needs_all { usize::MAX } else { room });
        let batch = Batch::new(runner, threads).special(&policy).max_tokens(most);
        let (ids, mut starts) = batch.encode_reusing(inputs.texts, spare)?.into_parts();
        let mut word_starts = Vec::new();
        if let Some(bounds) = inputs.word_bounds {
            word_starts = starts;
            starts = memory::collect(bounds.iter().map(|&word| word_starts[word]))?;
        }
        let mut rows = Self {
            settings,
            layout,
            types_overflow: processor.types_overflow && settings.adds_special,
            inputs: inputs.sequences() / (1 + usize::from(inputs.are_pairs)),
            starts,
            word_starts,
            rows: Vec::new(),
            padding: Padding { width: 0, side: Side::Right },
        };
        for input in 0..rows.inputs {
            if !rows.add(input, room)? {
                return Ok(None);
            }
        }
        if let Some(padding) = settings.padding {
            let longest = || (0..rows.count()).map(|row| rows.unpadded_len(row)).max().unwrap_or(0);
            let width = padding.length.unwrap_or_else(longest);
            let width = width.checked_next_multiple_of(padding.multiple).unwrap_or(width);
            rows.padding = Padding { width, side: padding.side };
        }
        Ok(Some((rows, ids)))
    }

    /// Adds the rows of one input. Returns `false` if tokenizers would refuse to truncate it.
    fn add(&mut self, input: usize, room: usize) -> Result<bool> {
        let len = |sequence: usize| {
            self.starts.get(sequence + 1).map_or(0, |end| end - self.starts[sequence])
        };
        let lens = [len(input), len(self.inputs + input)];
        let Some(limit @ Limit { strategy, stride, .. }) = self.settings.limit else {
            let row = Row { input, windows: lens.map(|len| 0..len), overflows: [false; 2] };
            return memory::push(&mut self.rows, row).map(|()| true);
        };
        let can_advance =
            |kept: &[usize; 2]| (0..2).all(|side| kept[side] == lens[side] || kept[side] > stride);
        let Some(kept) = strategy.kept(lens, room).filter(can_advance) else { return Ok(false) };
        let count = if self.settings.overflows { usize::MAX } else { 1 };
        let [firsts, seconds] =
            [0, 1].map(|side| limit.windows(lens[side], kept[side]).take(count).enumerate());
        let start = self.rows.len();
        for (first_index, first) in firsts {
            for (second_index, second) in seconds.clone() {
                let (windows, overflows) =
                    ([first.clone(), second], [first_index > 0, second_index > 0]);
                memory::push(&mut self.rows, Row { input, windows, overflows })?;
            }
        }
        // The rows in which only the second sequence overflows come last.
        self.rows[start + 1..].rotate_left(seconds.count() - 1);
        Ok(true)
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The index of the input that a row is from.
    pub fn input_of(&self, row: usize) -> usize {
        self.rows[row].input
    }

    /// The length that rows are padded to.
    pub fn width(&self) -> usize {
        self.padding.width
    }

    /// The length of a row before it is padded.
    pub fn unpadded_len(&self, row: usize) -> usize {
        markers_in(&self.layout) + self.rows[row].windows.iter().map(Range::len).sum::<usize>()
    }

    /// Replaces `out` with one row. `marker` gets an id and its type, and `own` appends a window.
    fn lay_out<T: Clone>(
        &self,
        row: usize,
        out: &mut Vec<T>,
        filler: T,
        marker: impl Fn(u32, u32) -> T,
        own: impl Fn(&mut Vec<T>, Window),
    ) -> Result<()> {
        let (Row { input, windows, overflows }, len) = (&self.rows[row], self.unpadded_len(row));
        let padded_len = len.max(self.padding.width);
        out.clear();
        memory::reserve(out, padded_len)?;
        if self.padding.side == Side::Left {
            out.resize(padded_len - len, filler.clone());
        }
        for &(slot, type_id) in &self.layout {
            if let PairSlot::Id(id) = slot {
                out.push(marker(id, type_id));
                continue;
            }
            let side = usize::from(slot == PairSlot::Second);
            let type_id =
                if overflows[side] && !self.types_overflow { side as u32 } else { type_id };
            own(
                out,
                Window {
                    sequence: side * self.inputs + input,
                    side,
                    type_id,
                    tokens: windows[side].clone(),
                },
            );
        }
        out.resize(padded_len, filler);
        Ok(())
    }

    /// Replaces `out` with one column of a row.
    pub fn write(&self, row: usize, column: Column<'_>, out: &mut Vec<u32>) -> Result<()> {
        let [pad_id, pad_type_id] =
            self.settings.padding.map_or([0; 2], |padding| [padding.id, padding.type_id]);
        let filler = match column {
            Column::Ids(_) => pad_id,
            Column::TypeIds => pad_type_id,
            Column::Attention => 0,
            Column::Special => 1,
            Column::SequenceIds | Column::WordIds(_) => NO_INDEX,
        };
        let marker = |id, type_id| match column {
            Column::Ids(_) => id,
            Column::TypeIds => type_id,
            Column::Attention | Column::Special => 1,
            Column::SequenceIds | Column::WordIds(_) => NO_INDEX,
        };
        self.lay_out(row, out, filler, marker, |out, Window { sequence, side, type_id, tokens }| {
            let same = match column {
                Column::Ids(ids) => return out.extend(&ids[self.starts[sequence]..][tokens]),
                Column::WordIds(words) => return out.extend(&words[sequence][tokens]),
                Column::TypeIds => type_id,
                Column::Attention => 1,
                Column::Special => 0,
                Column::SequenceIds => side as u32,
            };
            out.extend(repeat_n(same, tokens.len()));
        })
    }

    /// The word id of each token of each sequence. `inputs` must be those of the call.
    pub(crate) fn word_ids(
        &self,
        runner: Runner<'_>,
        threads: usize,
        inputs: Inputs<'_>,
    ) -> Result<Vec<Vec<u32>>> {
        if inputs.word_bounds.is_none() {
            let (policy, size) = (self.settings.policy(), |text: &Text<'_>| text.len());
            return each::map(inputs.texts, size, threads, |text| {
                word_ids(runner, text.try_to_utf8(&mut Vec::new())?, &policy)
            });
        }
        memory::expect(size_of::<u32>() * self.starts[inputs.sequences()])?;
        memory::collect((0..inputs.sequences()).map(|sequence| {
            let lens = inputs
                .texts_of(sequence)
                .map(|word| self.word_starts[word + 1] - self.word_starts[word]);
            (0..).zip(lens).flat_map(|(word, len)| repeat_n(word, len)).collect()
        }))
    }

    /// The offsets of each row, or `None` for all the rows of an input. `inputs` must be those of the call.
    pub(crate) fn offsets(
        &self,
        runner: Runner<'_>,
        threads: usize,
        processor: &PostProcessor,
        inputs: Inputs<'_>,
    ) -> Result<Vec<Option<Vec<Range<usize>>>>> {
        let (policy, sequences) = (self.settings.policy(), memory::collect(0..inputs.sequences())?);
        let texts = |&sequence: &usize| &inputs.texts[inputs.texts_of(sequence)];
        let size = |sequence: &usize| texts(sequence).iter().map(|text| text.len()).sum();
        let trims = processor.trims.as_deref();
        let placed = each::map(&sequences, size, threads, |sequence| {
            Placed::of(runner, texts(sequence), &policy, trims)
        })?;
        let mut all = memory::with_capacity(self.count())?;
        for (index, row) in self.rows.iter().enumerate() {
            let is_known = placed.iter().skip(row.input).step_by(self.inputs).all(Option::is_some);
            let mut out = Vec::new();
            self.lay_out(
                index,
                &mut out,
                0..0,
                |_, _| 0..0,
                |out, window| {
                    out.extend(
                        placed[window.sequence]
                            .iter()
                            .flat_map(|placed| placed.offsets(window.tokens.clone())),
                    );
                },
            )?;
            all.push(is_known.then_some(out));
        }
        Ok(all)
    }
}

/// The part of a sequence that one row has.
struct Window {
    sequence: usize,
    /// 0 for the first sequence of an input, and 1 for the second.
    side: usize,
    type_id: u32,
    tokens: Range<usize>,
}
