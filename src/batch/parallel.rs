//! Encodes the tasks of a batch on several threads. Each thread also copies outputs into the result,
//! so the only serial step is adding up their lengths.

use std::mem::take;
use std::ops::Range;

use super::plan::Position;
use super::settings::{BatchSettings, EncodedTexts};
use crate::error::Result;
use crate::sys::assembly::Assembly;
use crate::sys::memory;
use crate::sys::threads::tasks;
use crate::text::Text;

/// Appends the results of `tasks` to `all`.
pub(super) fn run(
    settings: BatchSettings<'_>,
    texts: &[Text<'_>],
    tasks: &[Range<Position>],
    threads: usize,
    mut all: EncodedTexts,
) -> Result<EncodedTexts> {
    memory::reserve(&mut all.ends, texts.len())?;
    let (ids, ends) = (Assembly::new(take(&mut all.ids)), Assembly::new(take(&mut all.ends)));
    tasks::run(
        tasks.len(),
        threads,
        |task, output| settings.run(texts, tasks[task].clone(), output),
        |output: &mut EncodedTexts| {
            let ids_before = all.count;
            all.count += take(&mut output.count);
            Ok((ids_before, ids.claim(output.ids.len())?, ends.claim(output.ends.len())?))
        },
        |output, (ids_before, place_of_ids, place_of_ends)| {
            output.ends.iter_mut().for_each(|end| *end += ids_before);
            place_of_ids.fill(&output.ids);
            place_of_ends.fill(&output.ends);
            output.ids.clear();
            output.ends.clear();
        },
    )?;
    (all.ids, all.ends) = (ids.finish(), ends.finish());
    Ok(all)
}
