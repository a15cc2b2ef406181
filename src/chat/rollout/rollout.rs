//! [`Rollout`], the ids of one episode.

use super::history::{History, Needs};
use super::step::Step;
use super::{seam, stand_in};
use crate::chat::account::{Account, Reasoning};
use crate::chat::arrivals::Arrivals;
use crate::chat::chat::Chat;
use crate::chat::choices::TrainOn;
use crate::chat::data::Data;
use crate::chat::labels::{IGNORED, Labelled};
use crate::chat::media;
use crate::chat::message::{Content, Message, Role, link_results};
use crate::chat::read::messages;
use crate::chat::roles::{calls, role};
use crate::chat::shape::{Arguments, samples};
use crate::chat::sketch::Sketch;
use crate::chat::traced::Traced;
use crate::chat::turns::Finder;
use crate::error::{Result, refused, unless_refused};
use crate::sys::memory;

/// A conversation that grows from a model's samples, for reinforcement learning. Its ids only ever
/// grow, and each sample stays exactly as it was sampled. Clone it to branch.
///
/// ```
/// use corebpe::CoreBPE;
/// use corebpe::chat::{Data, IGNORED};
///
/// let qwen = CoreBPE::from_name("qwen")?;
/// let mut rollout = qwen.chat().rollout(&[Data::message("user", "Hi")])?;
/// let prompt_len = rollout.ids().len();
/// rollout.add_sample(&[9707, 151645])?;
/// let added = rollout.add_messages(&[Data::message("user", "Bye")])?;
/// assert_eq!(qwen.decode(added)?, "\n<|im_start|>user\nBye<|im_end|>\n<|im_start|>assistant\n");
/// assert_eq!(rollout.labels()[prompt_len - 1..][..4], [IGNORED, 9707, 151645, IGNORED]);
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone)]
pub struct Rollout {
    pub(super) chat: Chat,
    pub(super) has_tools: bool,
    pub(super) history: History,
    pub(super) sequence: Labelled,
    /// Where the sample starts, unless the ids end with a prompt.
    pub(super) sample_start: Option<usize>,
}

impl Chat {
    /// Starts a rollout. Its ids are those of `messages` with a generation prompt.
    ///
    /// The template gets the messages as they are, like [`Chat::encode`]. If it would lose something,
    /// it gets them in the form that it takes, as from a [`ChatMapper`](crate::chat::ChatMapper).
    pub fn rollout(&self, messages: &[Data<'_>]) -> Result<Rollout> {
        let (tools, mut read) = (self.usual_tools()?, read(messages)?);
        let has_tools = !tools.is_empty();
        let (finder, _) = self.endings(has_tools)?;
        self.renderer.unused_variables()?;
        let start = |opening: Vec<Data<'_>>, tools: Data<'_>| {
            let sequence = self.first_prompt(&finder, &opening, &tools)?;
            let opening = opening.into_iter().map(Data::into_owned).collect();
            let history = History {
                tools: tools.into_owned(),
                opening,
                later: Vec::new(),
                is_irregular: false,
            };
            Ok(Rollout { chat: self.clone(), has_tools, history, sequence, sample_start: None })
        };
        let is_list = matches!(self.tools, Data::Null | Data::List(_));
        if let Some(given) = as_given(messages).filter(|_| is_list)
            && let Some(rollout) = unless_refused(start(given, self.tools.borrowed()))?
        {
            return Ok(rollout);
        }
        let form = finder.speaker.form;
        form.join_system_prompts(&mut read);
        link_results(&mut read);
        start(form.messages(read, Arguments::Automatic)?, form.tools(tools))
    }

    fn first_prompt(
        &self,
        finder: &Finder<'_>,
        messages: &[Data<'_>],
        tools: &Data<'_>,
    ) -> Result<Labelled> {
        let (mut rendered, mut sequence) = (Traced::default(), Labelled::default());
        finder.speaker.render(messages, tools, true, &mut rendered)?;
        let arrivals = [Arrivals::of(&rendered)];
        let account = Account::new(&arrivals, finder.speaker.source);
        (0..messages.len()).try_for_each(|at| account.require(messages, at, Reasoning::Excused))?;
        account.require_tools(tools)?;
        media::require(&finder.speaker, messages, tools)?;
        self.writer(finder, messages, tools, &rendered).write(None, &mut sequence)?;
        sequence.labels.fill(IGNORED);
        Ok(sequence)
    }
}

fn read<'a>(messages: &'a [Data<'a>]) -> Result<Vec<Message<'a>>> {
    let read =
        messages::read(Data::List(messages.iter().map(Data::borrowed).collect()), "messages")?;
    match read.last() {
        None => Err(refused("there is no message; give one")),
        Some(last) if last.role == Role::Assistant => Err(refused(
            "the last message is the assistant's, so there is nothing to answer; pass its ids to `add_sample`",
        )),
        Some(_) => Ok(read),
    }
}

/// The messages as [`Chat::encode`] passes them on, unless one is spelled so that its loss could go unseen.
fn as_given<'a>(messages: &'a [Data<'a>]) -> Option<Vec<Data<'a>>> {
    let as_given = |message: &'a Data<'a>| {
        let has_traced_content = match message.get("content") {
            Some(Data::Text(_)) => true,
            Some(other) => other.has_text(&|text| !text.is_empty()),
            None => !calls(message).is_empty(),
        };
        let Data::Object(mut fields) = message.borrowed() else { return None };
        // As in transformers, a field that is null counts as absent.
        fields.retain(|field| !field.1.is_null());
        (has_traced_content && !role(message).is_empty()).then_some(Data::Object(fields))
    };
    messages.iter().map(as_given).collect()
}

impl Rollout {
    /// All the ids so far. Unless a sample was added last, they are the prompt for the next one.
    pub fn ids(&self) -> &[u32] {
        &self.sequence.ids
    }

    /// For each id, that id if it was sampled, and otherwise [`IGNORED`].
    pub fn labels(&self) -> &[i32] {
        &self.sequence.labels
    }

    /// The ids at which sampling stops, for this rollout's template.
    pub fn stop_ids(&self) -> Result<&[u32]> {
        Ok(&self.chat.endings(self.has_tools)?.1.stop_ids)
    }

    /// Adds the ids that the model sampled, with its stop token if it got that far. A sample that was
    /// cut off may be continued by another call. After an error, the rollout is unchanged.
    pub fn add_sample(&mut self, ids: &[u32]) -> Result<()> {
        let (_, endings) = self.chat.endings(self.has_tools)?;
        let (engine, Labelled { ids: all, labels, .. }) =
            (&self.chat.renderer.engine, &mut self.sequence);
        if let Some(at) = ids.iter().position(|&id| i32::try_from(id).is_err()) {
            return Err(refused(format!(
                "the sample has {} at index {at}, which is no id; remove it",
                ids[at]
            )));
        }
        let (len, start) = (all.len(), self.sample_start.unwrap_or(all.len()));
        if !ids.is_empty() && seam::has_stopped(engine, endings, &all[start..]) {
            return Err(refused("the last sample has ended; call `add_messages` before the next"));
        }
        seam::check_sample(engine, endings, ids)?;
        memory::reserve(labels, ids.len())?;
        memory::extend(all, ids)?;
        labels.extend(bytemuck::cast_slice::<_, i32>(&all[len..]));
        self.sample_start = Some(start);
        Ok(())
    }

    /// Adds what follows the sample, such as the results of its calls in their order, and then the next
    /// generation prompt. A sample that was cut off first gets its closing tokens. Returns the new ids.
    ///
    /// It fails if the next prompt cannot be certain. The rollout is then unchanged.
    pub fn add_messages(&mut self, messages: &[Data<'_>]) -> Result<&[u32]> {
        let Some(start) = self.sample_start else {
            return Err(refused(
                "the ids end with a generation prompt; call `add_sample` first, and pass all the \
                 messages that follow a sample in one call",
            ));
        };
        let (habits, finder) = self.chat.habits_for(self.has_tools, TrainOn::Assistant)?;
        let mut read = read(messages)?;
        if read[0].role == Role::Assistant {
            return Err(refused(
                "the first message is the assistant's, but the sample is that turn; leave it out",
            ));
        }
        let results = read.iter().take_while(|message| message.role == Role::Tool).count();
        read.insert(0, stand_in::with_calls(vec![samples::call(); results]));
        let has_parts = |message: &Message<'_>| matches!(message.content, Content::Parts(_));
        let sketch =
            Sketch::of(&read, finder.speaker.source).filter(|_| !read.iter().any(has_parts));
        let needs = sketch
            .as_ref()
            .map_or(Ok(Needs::Everything), |step| Needs::of(habits, &finder, step))?;
        let has_system = read.iter().any(|message| message.role.is_system());

        let step = Step {
            chat: &self.chat,
            finder,
            history: &self.history,
            sample: &self.ids()[start..],
            needs,
        };
        let given = as_given(messages).map(|given| unless_refused(step.take(given))).transpose()?;
        let added = match given.flatten() {
            Some(added) => added,
            None => {
                step.take(finder.speaker.form.messages(read.split_off(1), Arguments::Automatic)?)?
            }
        };
        let (len, Labelled { ids, labels, .. }) = (self.ids().len(), &mut self.sequence);
        memory::reserve(labels, added.ids.len())?;
        memory::extend(ids, &added.ids)?;
        labels.resize(ids.len(), IGNORED);
        self.history.later.extend(added.messages);
        self.history.is_irregular |= added.has_matched || sketch.is_none() || has_system;
        self.sample_start = None;
        Ok(&ids[len..])
    }
}

impl std::fmt::Debug for Rollout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rollout").field("ids", &self.ids().len()).finish_non_exhaustive()
    }
}
