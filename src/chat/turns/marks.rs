//! Learns the text with which a template opens and closes the assistant's turn.

use std::ops::Range;

use super::probes::Step::{Answer, Call, Prompt, System, ToolResult, TwoCalls, User};
use super::probes::gaps;
use crate::chat::atoms::{
    Thinking, atoms, common_start, is_blank, is_reasoning_tag, tags, thinking_after,
};
use crate::chat::shape::{Speaker, samples};
use crate::chat::traced::Traced;
use crate::error::{Result, excerpt, refused, unless_refused};

/// The generation prompt, in two parts.
#[derive(Clone, Debug)]
pub(super) struct Opening {
    /// The part that comes before every turn of the assistant, such as `<|im_start|>assistant\n`.
    pub header: String,
    /// The part that only some turns have, such as `<think>\n`.
    pub rest: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Marks {
    pub(super) after_user: Opening,
    pub(super) after_tool: Option<Opening>,
    /// Each text that can end an answer, such as `<|im_end|>`.
    pub(super) closings: Vec<String>,
    /// The tag that ends a call of a tool, if calls do not end as answers do.
    pub call_closing: Option<String>,
    /// The text that ends a turn of calls, if the template forgets it after a single call.
    end_of_calls: Option<String>,
    /// Whether the last turn has no closing. GLM, for one, ends a turn with the next speaker's tag.
    pub is_last_turn_open: bool,
    /// What follows the last turn, if it has a closing that could be taken for the turn's own.
    epilogue: Option<String>,
    /// The text that ends a turn's reasoning, such as `\n</think>\n\n`.
    pub end_of_thought: Option<String>,
}

impl Marks {
    pub fn learn(speaker: &Speaker<'_>) -> Result<Self> {
        let plain = gaps(speaker, &[User, Answer, User, Answer])?;
        let (asked, prompted) = (gaps(speaker, &[User])?, gaps(speaker, &[User, Prompt])?);
        // Command R7B ends every conversation with a generation prompt. Its role's tag shows that.
        let is_assistants =
            |tag: &str| !is_reasoning_tag(tag) && plain[0].contains(tag) && !plain[1].contains(tag);
        let always_prompts = tags(&plain[3]).any(is_assistants);
        let after_user = opening(&asked[0], &prompted[0], [&plain[0], &plain[2]], always_prompts)?;
        let (mut closings, is_last_turn_open) =
            closings_of(&plain[1], &plain[3], &after_user.header);
        if closings.is_empty() {
            return Err(refused("nothing marks the end of a turn"));
        }
        if is_last_turn_open
            && let Some(gaps) = unless_refused(gaps(speaker, &[User, Answer, System, User]))?
        {
            closings.extend(tags(&gaps[1]).next().map(str::to_owned));
        }
        let end_of_thought = unless_refused(end_of_thought(speaker))?.flatten();
        let epilogue = plain[3].split_once(&closings[0]).map(|(_, after)| after);
        let epilogue = epilogue
            .filter(|after| after.contains(&closings[0]) && !is_blank(&closings[0]))
            .map(str::to_owned);
        let mut marks = Self {
            after_user,
            after_tool: None,
            closings,
            call_closing: None,
            end_of_calls: None,
            is_last_turn_open,
            epilogue,
            end_of_thought,
        };
        unless_refused(marks.learn_calls(speaker, always_prompts))?;
        Ok(marks)
    }

    fn learn_calls(&mut self, speaker: &Speaker<'_>, always_prompts: bool) -> Result<()> {
        let around = gaps(speaker, &[User, Call, ToolResult, Answer])?;
        self.after_user.shorten_to_suit(&around[0]);
        let last_gap = |steps| unless_refused(gaps(speaker, steps)).map(|gaps| gaps?.pop());
        if let (Some(result), Some(prompted)) =
            (last_gap(&[User, Call, ToolResult])?, last_gap(&[User, Call, ToolResult, Prompt])?)
        {
            self.after_tool = opening(&result, &prompted, [&around[2]; 2], always_prompts).ok();
        }
        let (before_result, at_end) = (&around[1], last_gap(&[User, Call])?.unwrap_or_default());
        let last_tag = tags(at_end.split(&self.after_user.header).next().unwrap_or("")).last();
        let last_tag = last_tag.filter(|tag| before_result.contains(tag));
        if self.is_last_turn_open {
            let next_speaker =
                tags(&before_result[common_start(before_result, &at_end).len()..]).next();
            self.call_closing = next_speaker.or(last_tag).map(str::to_owned);
            let next_speakers =
                next_speaker.into_iter().chain(tags(&self.after_user.header).next());
            self.closings.extend(next_speakers.map(str::to_owned));
        } else if !self.closings.iter().any(|closing| before_result.contains(closing)) {
            let after_two = last_gap(&[User, TwoCalls])?.unwrap_or_default();
            self.end_of_calls = last_tag.and_then(|tag| {
                let rest = after_two.rsplit_once(tag)?.1;
                self.closings.iter().any(|end| rest.ends_with(end)).then(|| rest.to_owned())
            });
            self.call_closing = last_tag.filter(|_| self.end_of_calls.is_none()).map(str::to_owned);
        }
        Ok(())
    }

    /// Each text that can end an answer or a call.
    pub fn every_closing(&self) -> impl Iterator<Item = &str> {
        self.closings.iter().chain(&self.call_closing).map(String::as_str)
    }

    /// The first closing that the template wrote in `range`.
    pub fn closing_in(
        &self,
        rendered: &Traced,
        range: Range<usize>,
        is_call: bool,
    ) -> Option<Range<usize>> {
        let range = range.start..range.end.min(self.before_epilogue(rendered));
        let of_calls = if is_call { self.call_closing.as_slice() } else { &[] };
        rendered
            .find_own(of_calls, range.clone())
            .or_else(|| rendered.find_own(&self.closings, range))
    }

    pub(super) fn before_epilogue(&self, rendered: &Traced) -> usize {
        let before = self.epilogue.as_ref().and_then(|end| rendered.text.strip_suffix(end));
        before.unwrap_or(&rendered.text).len()
    }

    /// The closing that the last turn would have got if the conversation went on.
    pub(super) fn missing_closing(&self, is_call: bool) -> Option<&str> {
        let closing = self.call_closing.as_ref().filter(|_| is_call).or(self.closings.first());
        let closing = closing.filter(|_| self.is_last_turn_open || self.epilogue.is_some());
        self.end_of_calls.as_ref().filter(|_| is_call).or(closing).map(String::as_str)
    }
}

fn end_of_thought(speaker: &Speaker<'_>) -> Result<Option<String>> {
    let thinking = vec![samples::question(), samples::with_thought(samples::answer())];
    let text = speaker.render_made_up(&speaker.make_up(thinking)?, false)?.text;
    Ok(text.split_once(samples::THOUGHT).and_then(|(_, after)| {
        let between = after.split_once(samples::ANSWER)?.0;
        let after_tag = between.split_once(tags(between).next()?)?.1.trim_start();
        Some(between[..between.len() - after_tag.len()].to_owned())
    }))
}

/// Whether `text` has nothing before the model's reasoning.
fn is_only_reasoning(text: &str) -> bool {
    atoms(text).find(|atom| !is_blank(atom)).is_none_or(is_reasoning_tag)
}

/// Finds the opening from the text that follows some message: at the end of a conversation, with a
/// generation prompt, and before an answer.
fn opening(
    at_end: &str,
    prompted: &str,
    before_answers: [&str; 2],
    always_prompts: bool,
) -> Result<Opening> {
    let before_any_answer = common_start(before_answers[0], before_answers[1]);
    // Some templates have no generation prompt, though their answers have a header.
    let has_no_prompt = prompted == at_end
        && !always_prompts
        && !is_only_reasoning(&before_any_answer[common_start(before_any_answer, at_end).len()..]);
    // Command R+ has instructions before its prompt, which an earlier answer does not get.
    let added = prompted.strip_prefix(at_end).filter(|added| !is_blank(added));
    if let Some(header) = added.filter(|added| before_any_answer.ends_with(added))
        && !before_any_answer.starts_with(at_end)
        && thinking_after(header) == Thinking::Unmentioned
    {
        return Ok(Opening { header: header.trim_start().to_owned(), rest: String::new() });
    }
    let prompted = if has_no_prompt { before_any_answer } else { prompted };
    let shared = common_start(prompted, before_any_answer);
    if !is_only_reasoning(&prompted[shared.len()..]) {
        let [prompted, shown] =
            [prompted, before_any_answer].map(|text| excerpt(&text.as_bytes()[shared.len()..]));
        return Err(refused(format!(
            "its generation prompt has {prompted} where an answer has {shown}"
        )));
    }
    let end = atoms(shared).take_while(|atom| !is_reasoning_tag(atom)).map(str::len).sum();
    let shared = &shared[..end];
    let mut start = common_start(shared, at_end).len();
    // Llama 2, for one, has no header. An answer follows the tag that ends the question.
    if is_blank(&shared[start..]) {
        start = tags(shared).last().and_then(|tag| shared.rfind(tag)).unwrap_or(0);
    }
    let header = shared[start..].trim_start();
    if header.is_empty() {
        return Err(refused("nothing marks the start of a turn"));
    }
    Ok(Opening { header: header.to_owned(), rest: prompted[end..].to_owned() })
}

impl Opening {
    /// Moves into `rest` the end of the header that `gap` does not have.
    fn shorten_to_suit(&mut self, gap: &str) {
        let first = atoms(&self.header).next().unwrap_or_default();
        let lens =
            gap.match_indices(first).map(|(at, _)| common_start(&self.header, &gap[at..]).len());
        if let Some(len @ 1..) = lens.max() {
            self.rest.insert_str(0, &self.header.split_off(len));
        }
    }
}

/// The closings of a turn, from the text that follows it before another message and at the end. Also
/// returns whether it has none at the end.
fn closings_of(before_next: &str, at_end: &str, header: &str) -> (Vec<String>, bool) {
    // Some templates end every conversation with a generation prompt.
    let (at_end, has_prompt) = at_end.split_once(header).map_or((at_end, false), |at| (at.0, true));
    let mut shared = common_start(before_next, at_end);
    // If a role is left over, the tag before it opens the next turn. The role may be a tag too.
    let is_opening =
        |tag: &str| ["start", "begin"].iter().any(|word| tag.to_lowercase().contains(word));
    if has_prompt && !is_blank(&at_end[shared.len()..])
        || tags(shared).skip(1).last().is_some_and(is_opening)
    {
        shared = &shared[..tags(shared).last().and_then(|tag| shared.rfind(tag)).unwrap_or(0)];
    }
    let closings = match tags(shared).last() {
        Some(tag) => vec![tag],
        None if tags(before_next).next().is_some() => {
            [before_next, at_end].iter().filter_map(|text| tags(text).next()).collect()
        }
        None if is_blank(shared) => Vec::from_iter((!shared.is_empty()).then_some(shared)),
        None => vec![shared.trim_end()],
    };
    let is_open = !closings.iter().any(|closing| at_end.contains(closing));
    (closings.into_iter().map(str::to_owned).collect(), is_open)
}
