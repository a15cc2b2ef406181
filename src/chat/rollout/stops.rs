//! The tokens at which sampling stops.

use crate::chat::chat::Chat;
use crate::chat::choices::TrainOn;
use crate::chat::endings::{Endings, declared_stops};
use crate::chat::turns::Finder;
use crate::error::{Result, refused, unless_refused};

impl Chat {
    /// The ids at which sampling stops, in order. They are those that end the template's answers and
    /// calls, the model's end token, and those in its `generation_config.json`.
    pub fn stop_ids(&self) -> Result<Vec<u32>> {
        let mut ids = Vec::from_iter(declared_stops(&self.renderer.engine));
        for has_tools in [false, true] {
            ids.extend(
                unless_refused(self.endings(has_tools))?.iter().flat_map(|found| &found.1.stop_ids),
            );
        }
        ids.sort_unstable();
        ids.dedup();
        let doubt = self.renderer.engine.doubt_about_end().filter(|_| ids.is_empty());
        doubt.map_or(Ok(ids), |doubt| Err(refused(doubt)))
    }

    pub(super) fn endings(&self, has_tools: bool) -> Result<(Finder<'_>, &Endings)> {
        let (habits, finder) = self.habits_for(has_tools, TrainOn::All)?;
        let marks = habits.marks().map_err(|cause| {
            refused(format!("the end of a turn cannot be found for certain, so use another chat template: {cause}"))
        })?;
        let learn = || Endings::learn(&finder, marks).map(Box::new);
        Ok((finder, self.learned[usize::from(has_tools)].endings.get_or_try_init(learn)?))
    }
}
