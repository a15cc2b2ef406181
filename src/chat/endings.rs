//! Learns how a model ends a sample, and at which tokens sampling stops.

use super::atoms::{atoms, is_blank, tags};
use super::message::Message;
use super::shape::samples;
use super::turns::{Finder, Marks, Step, gaps};
use crate::engine::Engine;
use crate::error::{Result, unless_refused};

/// gpt-oss and Llama 3 end a call with these, even where their templates write another token.
const ENDS_OF_CALLS: [&str; 2] = ["<|call|>", "<|eom_id|>"];

pub(super) struct Endings {
    /// The ids at which sampling stops, in order.
    pub stop_ids: Vec<u32>,
    /// Each text that can end a turn.
    pub closings: Vec<String>,
    /// Those closings that also open the next message, as GLM's `<|user|>` does.
    pub openers: Vec<String>,
    /// The text before a tool's name in a call, such as `to=functions.`.
    pub before_name: Option<String>,
    /// The tag that ends the reasoning.
    pub end_of_thought: Option<String>,
}

/// The model's end token, and the ids in its `generation_config.json`.
pub(super) fn declared_stops(engine: &Engine) -> impl Iterator<Item = u32> {
    engine.definition.description.stop_ids().chain(engine.roles().eos)
}

impl Endings {
    pub fn learn(finder: &Finder<'_>, marks: &Marks) -> Result<Self> {
        let closings = Vec::from_iter(marks.every_closing().map(str::to_owned));
        let two_calls = Message { calls: vec![samples::call(); 2], ..samples::calling() };
        let thinking = samples::with_thought(samples::answer());
        let speaking = Message { calls: vec![samples::call()], ..samples::answer() };
        let turns = [samples::answer(), samples::calling(), two_calls, thinking, speaking]
            .map(|last| turn(finder, last));
        let turns = turns.into_iter().collect::<Result<Vec<_>>>()?;
        let [answer, call] = [&turns[0], &turns[1]];

        let engine = &finder.speaker.renderer.engine;
        let closing_of = |turn: &str| closings.iter().find(|closing| turn.ends_with(*closing));
        // A tag that also ends the reasoning, or the first of two calls, does not end the sample.
        let is_inside = |closing: &str| {
            turns.iter().any(|turn| turn.strip_suffix(closing).unwrap_or(turn).contains(closing))
        };
        let of_call = closing_of(call).filter(|closing| !is_inside(closing));
        let usual = ENDS_OF_CALLS.iter().filter_map(|text| engine.pipeline.added.special_id(text));
        // An early template of gpt-oss ends even an answer as it ends the reasoning.
        let of_answer =
            closing_of(answer).filter(|closing| usual.clone().count() == 0 || !is_inside(closing));
        let own = of_answer.into_iter().chain(of_call).filter(|text| tags(text).next().is_some());
        let own = own.filter_map(|text| engine.token_id(text.as_bytes()));
        let mut stop_ids = Vec::from_iter(own.chain(usual).chain(declared_stops(engine)));
        stop_ids.sort_unstable();
        stop_ids.dedup();

        let mut openers = if marks.is_last_turn_open { closings.clone() } else { Vec::new() };
        let steps = [Step::User, Step::Call, Step::ToolResult];
        if let (Some(closing), Some(gaps)) =
            (&marks.call_closing, unless_refused(gaps(&finder.speaker, &steps))?)
            && gaps[1].split_once(closing).is_some_and(|(_, rest)| tags(rest).next().is_none())
        {
            openers.push(closing.clone());
        }
        let before_name =
            call.split_once(&*samples::call().name).and_then(|(before, _)| lead_in(before));
        let end_of_thought = marks.end_of_thought.as_deref().and_then(|end| tags(end).next());
        let [before_name, end_of_thought] =
            [before_name, end_of_thought].map(|text| text.map(str::to_owned));
        Ok(Self { stop_ids, closings, openers, before_name, end_of_thought })
    }
}

/// What the model writes for `last` after a question. It is empty if the template refuses that.
fn turn(finder: &Finder<'_>, last: Message<'static>) -> Result<String> {
    let made_up = finder.speaker.make_up(vec![samples::question(), last]);
    let alone = unless_refused(made_up.and_then(|all| finder.alone(&all.messages, &all.tools)))?;
    Ok(alone
        .flatten()
        .map_or(String::new(), |alone| alone.rendered.text[alone.turn.bytes].to_owned()))
}

/// The shortest end of `text` that has a word or a tag, and starts after a space or a tag.
fn lead_in(text: &str) -> Option<&str> {
    let mut start = text.len();
    for atom in Vec::from_iter(atoms(text)).into_iter().rev() {
        let is_edge = is_blank(atom) || tags(atom).next().is_some();
        if is_edge && text[start..].contains(char::is_alphanumeric) {
            break;
        }
        start -= atom.len();
    }
    Some(&text[start..]).filter(|lead| !is_blank(lead))
}
