//! Notices a start or end token that a text has itself, as a rendered chat does. A row must not get
//! a second one.

use crate::definition::AddedToken;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::pipeline::gate::Gate;
use crate::pipeline::policy::{Action, SpecialPolicy};
use crate::pipeline::{Origin, Segment};
use crate::text::{Side, Text};

/// How far past a token's length the edge of a text is searched. A token may strip white space.
const SLACK: usize = 64;

/// A start or end token that a text may spell.
#[derive(Clone, Copy)]
pub(super) struct OwnMarker<'a> {
    token: &'a AddedToken,
    side: Side,
}

impl<'a> OwnMarker<'a> {
    /// The outermost of `ids`, if it is an added token that `policy` lets a text have.
    pub fn of(engine: &'a Engine, policy: &SpecialPolicy, ids: &[u32], side: Side) -> Option<Self> {
        let id = if side == Side::Left { ids.first() } else { ids.last() };
        let token = engine.definition.rules.added_token(*id?)?;
        matches!(policy.action(token, || Ok(0..0)), Ok(Action::Allow))
            .then_some(Self { token, side })
    }

    pub fn id(self) -> u32 {
        self.token.id
    }

    /// The edge of `text`, if the token is spelled there. This is much quicker than encoding it.
    pub fn spelled_in<'b>(self, text: Text<'b>, utf8: &'b mut Vec<u8>) -> Option<&'b str> {
        let edge = text.edge(self.side, self.token.text.len() + SLACK).to_utf8(utf8);
        edge.contains(&self.token.text).then_some(edge)
    }

    /// Whether the first id of `text` will be this token's.
    pub fn starts(
        self,
        engine: &Engine,
        policy: &SpecialPolicy,
        text: Text<'_>,
        utf8: &mut Vec<u8>,
    ) -> Result<bool> {
        let Some(edge) = self.spelled_in(text, utf8) else { return Ok(false) };
        let mut is_first = None;
        engine.pipeline.for_each_segment(edge, Origin::Start, policy, |segment| {
            is_first.get_or_insert(matches!(segment, Segment::AddedToken(id) if id == self.id()));
            Ok::<_, Error>(())
        })?;
        Ok(is_first == Some(true))
    }
}
