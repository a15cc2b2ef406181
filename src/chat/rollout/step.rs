//! Works out what some messages add to a rollout after its sample. Nothing here changes the rollout.

use super::bridge::Bridge;
use super::history::{History, Needs};
use super::seam;
use super::stand_in::{self, LINKS, Link};
use crate::chat::chat::Chat;
use crate::chat::data::Data;
use crate::chat::labels::RowWriter;
use crate::chat::media;
use crate::chat::renderer::Conversation;
use crate::chat::shape::Arguments;
use crate::chat::traced::Traced;
use crate::chat::turns::Finder;
use crate::error::{Result, unless_refused};

pub(super) struct Step<'a> {
    pub chat: &'a Chat,
    pub finder: Finder<'a>,
    pub history: &'a History,
    pub sample: &'a [u32],
    pub needs: Needs,
}

pub(super) struct Added {
    pub ids: Vec<u32>,
    /// The sample's stand-in, and the messages after it.
    pub messages: Vec<Data<'static>>,
    pub has_matched: bool,
}

/// A stand-in and the messages after it, with the bridge that they give.
struct Attempt {
    messages: Vec<Data<'static>>,
    bridge: Bridge,
    /// Whether the whole history was rendered.
    is_whole: bool,
}

impl Step<'_> {
    /// It tries placeholders for whatever the results in `next` leave unsaid, and then does away with
    /// each one that the template writes.
    pub fn take(&self, next: Vec<Data<'_>>) -> Result<Added> {
        let (_, endings) = self.chat.endings(self.finder.speaker.has_tools)?;
        let (mut filled, tools) = (Vec::from(LINKS), &self.history.tools);
        let mut attempt = self.attempt(&next, &filled, &[])?;
        for link in LINKS {
            if stand_in::leaks(link.placeholder, attempt.bridge.text(), &next) {
                filled.retain(|other| other.field != link.field);
                let without = unless_refused(self.attempt(&next, &filled, &[]))?;
                let is_optional = |without: &Attempt| {
                    link.is_optional(attempt.bridge.text(), without.bridge.text(), &next)
                };
                attempt = without.filter(is_optional).ok_or_else(|| link.missing())?;
            }
        }
        if stand_in::leaks(stand_in::NO_CALL_NAME, attempt.bridge.text(), &next) {
            let spelling = seam::spelling(&self.chat.renderer.engine, self.sample);
            let text = String::from_utf8_lossy(&spelling);
            attempt =
                self.attempt(&next, &filled, &stand_in::names_in(&text, endings, tools, &next)?)?;
        }
        let Attempt { messages, bridge, is_whole } = attempt;
        if stand_in::leaks(stand_in::NO_CALL_NAME, bridge.text(), &next) {
            return Err(LINKS[0].missing());
        }

        let rendered = self.history.before(&messages, is_whole);
        media::require(&self.finder.speaker, &rendered, tools)?;
        let writer = self.chat.writer(&self.finder, &rendered, tools, &bridge.rendered);
        let writer = RowWriter { end_tokens: &self.finder.end_tokens(), ..writer };
        let ids = seam::rest_of(&bridge, self.sample, endings, writer)?;
        Ok(Added { ids, has_matched: bridge.has_matched, messages })
    }

    /// `names` are those of the sample's calls, if they are known.
    fn attempt(&self, next: &[Data<'_>], filled: &[Link], names: &[&str]) -> Result<Attempt> {
        let stand_in = vec![stand_in::before(next, names)];
        let mut messages =
            self.finder.speaker.form.keeping_ids().messages(stand_in, Arguments::Automatic)?;
        messages.extend(stand_in::linked(next, filled));
        let (bridge, is_whole) = self.history.bridge(&self.finder, &messages, self.needs)?;
        Ok(Attempt { messages, bridge, is_whole })
    }
}

impl Chat {
    pub(super) fn writer<'a>(
        &'a self,
        finder: &Finder<'a>,
        messages: &'a [Data<'a>],
        tools: &'a Data<'a>,
        rendered: &'a Traced,
    ) -> RowWriter<'a> {
        let conversation =
            Conversation { messages, tools, add_generation_prompt: true, is_shaped: true };
        let guard =
            self.guard(finder.speaker.source, conversation, finder.speaker.has_tools, rendered);
        RowWriter::new(self.runner(), guard)
    }
}
