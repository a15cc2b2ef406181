//! Reads the decoder of a `tokenizer.json`. Only a decoder that undoes the alphabet is accepted. If
//! a file has none, ids decode to their bytes.

use super::components::{Pattern, components};
use crate::definition::{Alphabet, Decoding, FirstSpace, Prefixed};
use crate::error::Result;
use crate::formats::json::Object;

pub(super) fn read(root: &Object<'_>, alphabet: &Alphabet) -> Result<Decoding> {
    let components = components(root, "decoder", "decoders")?;
    let &Alphabet::Characters { mark } = alphabet else {
        let other = components.iter().find(|component| component.kind != "ByteLevel");
        return other
            .or(components.get(1))
            .map_or(Ok(Decoding::default()), |c| Err(c.unsupported()));
    };
    let mut decoding = Decoding { names_bytes: !components.is_empty(), ..Decoding::default() };
    let (mut marks_left, mut is_fused) = (mark, false);
    for component in &components {
        let settings = &component.settings;
        let is_unstripped = decoding.first_space == FirstSpace::Kept;
        let is_understood = match component.kind.as_str() {
            "ByteFallback" => !is_fused && std::mem::take(&mut decoding.names_bytes),
            "Fuse" => {
                is_fused = true;
                true
            }
            "Replace" => {
                let Pattern::Literal(text) = component.pattern()? else {
                    return Err(component.misplaced("with a regex"));
                };
                marks_left.take().is_some_and(|mark| text.parse() == Ok(mark))
                    && component.string("content")? == " "
            }
            "Metaspace" => {
                if component.prefixed("prepend_scheme")? != Prefixed::Never {
                    decoding.first_space = FirstSpace::AllOfFirstToken;
                }
                !is_fused && marks_left.take() == Some(component.character("replacement")?)
            }
            "Strip" => {
                let count = |key| settings.require(key)?.id();
                let counts = [count("start")?, count("stop")?];
                if counts == [0, 0] {
                    continue;
                }
                decoding.first_space = FirstSpace::OfText;
                let is_last = is_fused && marks_left.is_none() && is_unstripped;
                is_last && counts == [1, 0] && component.character("content")? == ' '
            }
            _ => return Err(component.unsupported()),
        };
        if !is_understood {
            return Err(component.misplaced("with these settings, at this place"));
        }
    }
    match (root.get("decoder"), marks_left) {
        (Some(decoder), Some(mark)) => {
            Err(decoder.unsupported(format!("one that leaves {mark:?} in the text")))
        }
        _ => Ok(decoding),
    }
}
