//! The messages of a rollout as its template gets them, and the bridge that follows them.
//!
//! The slow, obvious way to a bridge renders every message. Most templates write the same bridge
//! whatever came before, and then only the opening and the new messages are rendered. So a turn costs the
//! same however many came before it.

use super::bridge::Bridge;
use crate::chat::data::Data;
use crate::chat::habits::Habits;
use crate::chat::message::{Message, Role, link_results};
use crate::chat::shape::{Speaker, samples};
use crate::chat::sketch::Sketch;
use crate::chat::turns::Finder;
use crate::error::{Result, unless_refused};

#[derive(Clone)]
pub(super) struct History {
    pub tools: Data<'static>,
    /// The messages of the first prompt.
    pub opening: Vec<Data<'static>>,
    /// Each sample's stand-in, and the messages that followed it.
    pub later: Vec<Data<'static>>,
    /// Whether a later message has something that may sway every bridge after it, such as an image
    /// that the template counts.
    pub is_irregular: bool,
}

impl History {
    /// The bridge for `step`, which is a stand-in and the messages after it. It also returns the
    /// messages that were rendered.
    pub fn bridge<'a>(
        &'a self,
        finder: &Finder<'_>,
        step: &'a [Data<'a>],
        is_forgetful: bool,
    ) -> Result<(Bridge, Vec<Data<'a>>)> {
        let after = |earlier: &'a [Data<'a>]| {
            let messages =
                Vec::from_iter(self.opening.iter().chain(earlier).chain(step).map(Data::borrowed));
            let bridge = Bridge::find(finder, &messages, messages.len() - step.len(), &self.tools)?;
            Ok((bridge, messages))
        };
        if is_forgetful && !self.is_irregular && !self.later.is_empty() {
            let short = unless_refused(after(&[]))?;
            if let Some(short) = short.filter(|(bridge, _)| !bridge.has_matched) {
                return Ok(short);
            }
        }
        after(&self.later)
    }
}

/// Whether the template writes the same bridge for a step like `sketch`, whatever came before.
pub(super) fn is_forgetful(habits: &Habits, finder: &Finder<'_>, sketch: &Sketch) -> Result<bool> {
    habits.forgetfulness.get_or(sketch, || {
        let mut step = sketch.messages();
        for (index, call) in step.iter_mut().flat_map(|message| &mut message.calls).enumerate() {
            call.id = Some(format!("step{index:05}").into());
        }
        link_results(&mut step);
        let speaker = Speaker { form: finder.speaker.form.keeping_ids(), ..finder.speaker };
        let bridge_after = |earlier: Vec<Message<'static>>| -> Result<_> {
            let stand_in = earlier.len();
            let made_up = speaker.make_up([earlier, step.clone()].concat());
            let bridge =
                made_up.and_then(|all| Bridge::find(finder, &all.messages, stand_in, &all.tools));
            Ok(unless_refused(bridge)?.map(|bridge| bridge.text().to_owned()))
        };
        for opening in [vec![samples::question()], vec![samples::system(), samples::question()]] {
            let shortest = bridge_after(opening.clone())?;
            for rounds in earlier_rounds() {
                let longer = bridge_after([opening.clone(), rounds].concat())?;
                if longer.is_some() && longer != shortest {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    })
}

/// What may have happened between the opening and a step.
fn earlier_rounds() -> [Vec<Message<'static>>; 5] {
    let calling = |count| Message { calls: vec![samples::call(); count], ..samples::calling() };
    let chat = vec![samples::answer(), Message::new(Role::User, "Another")];
    let work = vec![calling(1), samples::result()];
    let two_calls = vec![calling(2), samples::result(), samples::result()];
    let mixed = [&work[..], &work, &chat, &work, &chat, &chat].concat();
    [[&chat[..]; 12].concat(), chat, work, two_calls, mixed]
}
