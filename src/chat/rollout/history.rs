//! The messages of a rollout as its template gets them, and the bridge that follows them.
//!
//! The slow, obvious way to a bridge renders every message. Most templates write the same bridge
//! whatever came before, and then only the opening and the new messages are rendered. So a turn costs the
//! same however many came before it.

use super::bridge::Bridge;
use crate::chat::data::Data;
use crate::chat::habits::Habits;
use crate::chat::message::{Message, Role};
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

/// What a template must be given before a step, to write the right bridge.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Needs {
    Everything,
    OpeningAndTools,
    /// Writing the tools is often most of a template's work.
    Opening,
}

impl History {
    /// The opening, the later messages if it `is_whole`, and then `step`.
    pub fn before<'a>(&'a self, step: &'a [Data<'a>], is_whole: bool) -> Vec<Data<'a>> {
        let later = if is_whole { &self.later[..] } else { &[] };
        self.opening.iter().chain(later).chain(step).map(Data::borrowed).collect()
    }

    /// The bridge for `step`, which is a stand-in and the messages after it. It also returns whether
    /// the whole history was rendered.
    pub fn bridge(
        &self,
        finder: &Finder<'_>,
        step: &[Data<'_>],
        needs: Needs,
    ) -> Result<(Bridge, bool)> {
        let find = |is_whole, tools: &Data<'_>| {
            let messages = self.before(step, is_whole);
            Ok((Bridge::find(finder, &messages, messages.len() - step.len(), tools)?, is_whole))
        };
        if needs != Needs::Everything && !self.is_irregular {
            let no_tools = finder.speaker.form.tools(Vec::new());
            let short = unless_refused(find(
                false,
                if needs == Needs::Opening { &no_tools } else { &self.tools },
            ))?;
            if let Some(short) = short.filter(|(bridge, _)| !bridge.has_matched) {
                return Ok(short);
            }
        }
        find(true, &self.tools)
    }
}

impl Needs {
    /// What the template needs for a step like `sketch`.
    pub fn of(habits: &Habits, finder: &Finder<'_>, sketch: &Sketch) -> Result<Self> {
        let (form, [ignores_earlier, ignores_tools]) =
            (finder.speaker.form.keeping_ids(), &*habits.of_bridges);
        let usual = Speaker { form, ..finder.speaker };
        // Whether `speaker` writes the usual bridge after each of `histories`, or else refuses it.
        let agrees = |speaker: Speaker<'_>, histories: &[Vec<Message<'static>>]| {
            for opening in [vec![samples::question()], vec![samples::system(), samples::question()]]
            {
                let shortest = made_up_bridge(finder, usual, opening.clone(), sketch)?;
                for earlier in histories {
                    let other =
                        made_up_bridge(finder, speaker, [&opening[..], earlier].concat(), sketch)?;
                    if other.is_some() && other != shortest {
                        return Ok(false);
                    }
                }
            }
            Ok(true)
        };
        Ok(if !ignores_earlier.get_or(sketch, || agrees(usual, &earlier_rounds()))? {
            Self::Everything
        } else if ignores_tools
            .get_or(sketch, || agrees(Speaker { has_tools: false, ..usual }, &[Vec::new()]))?
        {
            Self::Opening
        } else {
            Self::OpeningAndTools
        })
    }
}

/// The bridge for a step like `sketch` after `earlier`, unless the template refuses that.
fn made_up_bridge(
    finder: &Finder<'_>,
    speaker: Speaker<'_>,
    earlier: Vec<Message<'static>>,
    sketch: &Sketch,
) -> Result<Option<String>> {
    let (stand_in, mut step) = (earlier.len(), sketch.messages());
    // The ids must not depend on how many calls came before.
    for (index, call) in step.iter_mut().flat_map(|message| &mut message.calls).enumerate() {
        call.id = Some(format!("step{index:05}").into());
    }
    let made_up = speaker.make_up([earlier, step].concat());
    let bridge = made_up.and_then(|all| Bridge::find(finder, &all.messages, stand_in, &all.tools));
    Ok(unless_refused(bridge)?.map(|bridge| bridge.text().to_owned()))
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
