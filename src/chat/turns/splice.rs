//! Joins a turn to its prompt, where the template does not write the one after the other.
//!
//! That happens in two ways. The template may rewrite what came before once the turn is there, as
//! gpt-oss drops the reasoning behind earlier calls. Or the prompt may open or close a thought that
//! the written turn lacks, as DeepSeek R1's ends with `<think>`.

use super::anchors::not_found;
use super::finder::{Finder, end_of_own_text};
use crate::chat::atoms::{
    Thinking, atoms, common_start, ends_reasoning, is_blank, is_reasoning_tag, thinking_after,
};
use crate::chat::data::Data;
use crate::chat::loss::Loss;
use crate::chat::message::THOUGHT_TAGS;
use crate::chat::traced::{Author, AuthoredRun, InputString, Traced};
use crate::error::Result;

/// `prompt`, and then the last of `messages` as it stands in `answered`. It also returns where that
/// turn starts.
pub(super) fn spliced(
    finder: &Finder<'_>,
    mut prompt: Traced,
    answered: &Traced,
    messages: &[Data<'_>],
) -> Result<(Traced, usize)> {
    let (index, message) = (messages.len() - 1, &messages[messages.len() - 1]);
    let (prefill, start) = after_headers(finder, &prompt, answered, index);
    // Gemma's prompt ends the turn that is under way, if a call in it had text.
    let prefill = &prompt.text[prefill..];
    let closed = finder.end_tokens().into_iter().find_map(|end| prefill.strip_prefix(end));
    let prefill = closed.unwrap_or(prefill).to_owned();
    if atoms(&prefill).any(|atom| !may_frame_a_thought(atom)) {
        // Text that ends every rendering is no part of the prompt.
        let is_ending = answered.text.ends_with(&prefill)
            && prompt.text.strip_suffix(&prefill) == Some(&answered.text[..start]);
        return if is_ending {
            Ok((answered.clone(), start))
        } else {
            Err(not_found("start", index))
        };
    }
    let prompt_len = prompt.text.len();
    let (thinking, turn) = (thinking_after(&prefill), &answered.text[start..]);
    let thought = finder.unwritten_thought(message, answered);
    let lead = match thinking {
        Thinking::Unmentioned if thought.is_none() && prefill.is_empty() => "",
        Thinking::Unmentioned if thought.is_none() => &turn[..turn.len() - turn.trim_start().len()],
        _ => frame_of_thought(turn),
    };
    let rest = start + lead.len()..answered.text.len();
    let own_text = &answered.text[rest.start..end_of_own_text(answered, messages).max(rest.start)];
    let has_opened = thinking_after(lead) == Thinking::Open;
    let is_ended = || atoms(own_text).any(|atom| is_reasoning_tag(atom) && ends_reasoning(atom));

    let block = answered.view().runs_in(rest.clone()).find_map(|(_, run)| run.block);
    let own = AuthoredRun { block, ..AuthoredRun::new(0, Author::Template) };
    let learned = finder.marks.and_then(|marks| marks.end_of_thought.clone());
    let end_of =
        |opening| learned.or_else(|| end_for(opening)).ok_or_else(|| not_found("start", index));
    match (thinking, thought) {
        (Thinking::Closed, _) if has_opened => {
            let reasoning = message.string("reasoning").map_or(own_text, |text| text);
            return Err(Loss::Reasoning(reasoning).into_error(
                message,
                index,
                finder.speaker.source,
            ));
        }
        (Thinking::Open | Thinking::Unmentioned, Some(thought)) => {
            let usual = format!("{}\n", THOUGHT_TAGS[0]);
            let opening = if thinking == Thinking::Open { &prefill } else { &usual };
            let (source, input) = (Author::Message(index as u32), Some(InputString::of(thought)));
            prompt.push_like(if thinking == Thinking::Open { "" } else { opening }, own);
            prompt.push_like(thought.trim_matches('\n'), AuthoredRun { source, input, ..own });
            prompt.push_like(&end_of(opening)?, own);
        }
        // The thought is empty. White space would join the prompt's last token.
        (Thinking::Open, None) if !has_opened && !is_ended() => {
            prompt.push_like(end_of(&prefill)?.trim_start(), own);
        }
        _ => {}
    }
    prompt.append_part(answered.view(), rest);
    Ok((prompt, prompt_len))
}

/// Where the header of the last turn ends in `prompt`, and where it ends in `answered`.
fn after_headers(
    finder: &Finder<'_>,
    prompt: &Traced,
    answered: &Traced,
    index: usize,
) -> (usize, usize) {
    let runs = answered.view().runs_in(0..answered.text.len());
    let mut own =
        runs.filter(|(at, run)| run.source == Author::Message(index as u32) && !at.is_empty());
    let own_start = own.next().map_or(answered.text.len(), |(at, _)| at.start);
    let tail = prompt.end_of_messages(index, prompt.text.len())..prompt.text.len();
    let gap = answered.end_of_messages(index, own_start)..own_start;

    let header = finder.marks.map(|marks| std::slice::from_ref(&marks.after_user.header));
    let end_of_header = |rendered: &Traced, within| Some(rendered.find_own(header?, within)?.end);
    let in_prompt = std::iter::successors(end_of_header(prompt, tail.clone()), |&end| {
        end_of_header(prompt, end..tail.end)
    });
    // A turn that follows a result may have no header.
    let shared = common_start(&prompt.text[tail.clone()], &answered.text[gap.clone()]);
    let shared: usize =
        atoms(shared).take_while(|atom| !is_reasoning_tag(atom)).map(str::len).sum();
    let in_prompt = in_prompt.last();
    // A header that the prompt lacks is for the model to write, unless it is thinking by then.
    let is_past_header =
        in_prompt.is_some() || thinking_after(&prompt.text[tail.clone()]) != Thinking::Unmentioned;
    let in_answered = end_of_header(answered, gap.clone()).filter(|_| is_past_header);
    (
        in_prompt.unwrap_or(0).max(tail.start + shared),
        in_answered.unwrap_or(0).max(gap.start + shared),
    )
}

/// Gemma opens a thought with `<|channel>thought`.
fn may_frame_a_thought(atom: &str) -> bool {
    is_blank(atom) || is_reasoning_tag(atom) || atom == "thought"
}

/// The start of `turn` that opens a thought, or that is a whole thought with nothing in it.
fn frame_of_thought(turn: &str) -> &str {
    let (mut len, mut framed, mut is_ended, mut follows_tag) = (0, 0, false, false);
    for atom in atoms(turn) {
        let is_tag = is_reasoning_tag(atom) && !is_ended;
        let is_name = follows_tag && !is_ended && may_frame_a_thought(atom);
        if !(is_tag || is_name || is_blank(atom)) {
            break;
        }
        (len, follows_tag) = (len + atom.len(), is_tag);
        is_ended |= is_tag && ends_reasoning(atom);
        framed = if is_tag || framed > 0 { len } else { 0 };
    }
    &turn[..framed]
}

/// The end of the thought that `prefill` opens, if its tag is like `<think>` or `[THINK]`.
fn end_for(prefill: &str) -> Option<String> {
    let (bracket, name) = atoms(prefill).filter(|atom| is_reasoning_tag(atom)).last()?.split_at(1);
    let line = if prefill.ends_with('\n') { "\n" } else { "" };
    (!name.starts_with('|')).then(|| format!("{line}{bracket}/{name}{line}{line}"))
}
