//! The stored form of a rollout, which pickles hold too. `docs/formats.md` describes it.

use super::history::History;
use super::rollout::Rollout;
use crate::chat::chat::Chat;
use crate::chat::data::Data;
use crate::chat::labels::{IGNORED, Labelled};
use crate::error::{Error, Result, refused};

const VERSION: i128 = 1;

impl Rollout {
    /// The rollout as JSON, for [`Chat::resume`]. That has neither the tokenizer nor the template.
    pub fn to_json(&self) -> String {
        let History { tools, opening, later, is_irregular } = &self.history;
        let mut edges = Vec::new();
        for (at, &label) in self.labels().iter().enumerate() {
            // The edges take turns at starting a sample and at ending one.
            if (label != IGNORED) == (edges.len() % 2 == 0) {
                edges.push(at);
            }
        }
        let fields = [
            ("version", VERSION.to_string()),
            ("ids", json(self.ids())),
            ("edges", json(&edges)),
            ("sample_start", json(&self.sample_start)),
            ("has_tools", json(&self.has_tools)),
            ("tools", json(tools)),
            ("opening", json(opening)),
            ("later", json(later)),
            ("is_irregular", json(is_irregular)),
        ];
        format!("{{{}}}", fields.map(|(name, json)| format!("\"{name}\":{json}")).join(","))
    }
}

fn json(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("numbers and data can be written")
}

impl Chat {
    /// Opens what [`Rollout::to_json`] wrote. This chat must have the same tokenizer, template and
    /// variables as the one that started the rollout.
    pub fn resume(&self, json: &str) -> Result<Rollout> {
        let mut stored = Data::from_json(json)?.into_owned();
        if stored.get("version") != Some(&Data::Integer(VERSION)) {
            return Err(Error::Unsupported(format!(
                "this is not a rollout of version {VERSION}; if a later corebpe stored it, upgrade"
            )));
        }
        let read = self.read(&mut stored);
        read.ok_or_else(|| refused("the stored rollout is damaged; store it again"))
    }

    fn read(&self, stored: &mut Data<'static>) -> Option<Rollout> {
        let number = |value: &Data<'_>| match *value {
            Data::Integer(number @ 0..=0x7fff_ffff) => Some(number as u32),
            _ => None,
        };
        let flag = |name| stored.get(name) == Some(&Data::Bool(true));
        let (has_tools, is_irregular) = (flag("has_tools"), flag("is_irregular"));
        let sample_start =
            stored.get("sample_start").map_or(Some(None), |at| number(at).map(Some))?;
        let tools = stored.take("tools").unwrap_or_default();
        let mut list =
            |name| if let Data::List(items) = stored.take(name)? { Some(items) } else { None };
        let history =
            History { tools, opening: list("opening")?, later: list("later")?, is_irregular };
        let mut numbers = |name| list(name)?.iter().map(number).collect::<Option<Vec<_>>>();
        let (ids, edges) = (numbers("ids")?, numbers("edges")?);

        let mut labels = vec![IGNORED; ids.len()];
        for edges in edges.chunks(2) {
            let sample = edges[0] as usize..edges.get(1).map_or(ids.len(), |&end| end as usize);
            labels.get_mut(sample.clone())?.copy_from_slice(bytemuck::cast_slice(&ids[sample]));
        }
        let sample_start = sample_start.map(|at| at as usize);
        (sample_start <= Some(ids.len())).then(|| {
            let sequence = Labelled { ids, labels, voices: Vec::new() };
            Rollout { chat: self.clone(), has_tools, history, sequence, sample_start }
        })
    }
}
