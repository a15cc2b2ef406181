//! Learns the text with which a template opens and closes the assistant's turn.

use super::atoms::{atoms, common_start, is_reasoning_tag, tags};
use super::probes::Prober;
use super::probes::Step::{Answer, Call, Prompt, System, ToolResult, User};
use crate::chat::renderer::Renderer;
use crate::error::{Result, excerpt, refused};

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
    pub(super) call_closing: Option<String>,
    /// Whether the last turn has no closing. GLM, for one, ends a turn with the next speaker's tag.
    pub(super) is_last_turn_open: bool,
}

impl Marks {
    pub fn learn(renderer: &Renderer, source: &str) -> Result<Self> {
        Self::from_probes(&Prober { renderer, source }).map_err(|cause| {
            refused(format!(
                "the assistant's part of this chat template cannot be found for certain: {cause}; \
                 mark that part with {{% generation %}} and {{% endgeneration %}}, or use {}",
                renderer.naming.value("train_on", "all")
            ))
        })
    }

    fn from_probes(prober: &Prober<'_>) -> Result<Self> {
        let plain = prober.gaps(&[User, Answer, User, Answer])?;
        let (asked, prompted) = (prober.gaps(&[User])?, prober.gaps(&[User, Prompt])?);
        let with_tool = prober.gaps(&[User, Call, ToolResult, Answer]).ok();
        let mut after_user = opening(&asked[0], &prompted[0], [&plain[0], &plain[2]])?;

        let (mut closings, is_last_turn_open) =
            closings_of(&plain[1], &plain[3], &after_user.header);
        if closings.is_empty() {
            return Err(refused("nothing marks the end of a turn"));
        }
        if is_last_turn_open && let Ok(gaps) = prober.gaps(&[User, Answer, System, User]) {
            closings.extend(tags(&gaps[1]).next().map(str::to_owned));
        }
        let (mut after_tool, mut call_closing) = (None, None);
        if let Some(gaps) = with_tool {
            after_user.shorten_to_suit(&gaps[0]);
            let last_gap = |steps| prober.gaps(steps).ok()?.pop();
            if let (Some(result), Some(prompted)) =
                (last_gap(&[User, Call, ToolResult]), last_gap(&[User, Call, ToolResult, Prompt]))
            {
                after_tool = opening(&result, &prompted, [&gaps[2]; 2]).ok();
            }
            let at_end = last_gap(&[User, Call]).unwrap_or_default();
            if is_last_turn_open {
                let next_speakers =
                    [&gaps[1][common_start(&gaps[1], &at_end).len()..], &after_user.header];
                closings.extend(
                    next_speakers.iter().filter_map(|text| Some(tags(text).next()?.to_owned())),
                );
            } else if !closings.iter().any(|closing| gaps[1].contains(closing)) {
                let last_tag = tags(at_end.split(&after_user.header).next().unwrap_or("")).last();
                call_closing = last_tag.filter(|tag| gaps[1].contains(tag)).map(str::to_owned);
            }
        }
        Ok(Self { after_user, after_tool, closings, call_closing, is_last_turn_open })
    }
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Whether `text` has nothing before the model's reasoning.
fn is_only_reasoning(text: &str) -> bool {
    atoms(text).find(|atom| !is_blank(atom)).is_none_or(is_reasoning_tag)
}

/// Finds the opening from the text that follows some message: at the end of a conversation, with a
/// generation prompt, and before an answer.
fn opening(at_end: &str, prompted: &str, before_answers: [&str; 2]) -> Result<Opening> {
    let before_any_answer = common_start(before_answers[0], before_answers[1]);
    // Some templates have no generation prompt, though their answers have a header.
    let has_no_prompt = prompted == at_end
        && !is_only_reasoning(&before_any_answer[common_start(before_any_answer, at_end).len()..]);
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
    // If a role is left over, the tag before it opens the next turn.
    if has_prompt && !is_blank(&at_end[shared.len()..]) {
        shared = &shared[..tags(shared).last().and_then(|tag| shared.rfind(tag)).unwrap_or(0)];
    }
    let closings = match tags(shared).last() {
        Some(tag) => vec![tag],
        None if tags(before_next).next().is_some() => {
            [before_next, at_end].iter().filter_map(|text| tags(text).next()).collect()
        }
        None => Vec::from_iter((!shared.is_empty()).then_some(shared)),
    };
    let is_open = !closings.iter().any(|closing| at_end.contains(closing));
    (closings.into_iter().map(str::to_owned).collect(), is_open)
}
