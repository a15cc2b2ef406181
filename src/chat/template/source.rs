//! Changes a template's source before it is compiled. No line moves, so errors name the right one.

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::hooks::GENERATION_FILTER;
use super::tracer::TraceOutcome;

/// Ends the name of an attribute that is read only to be made longer and stored again.
pub(super) const PILED: &str = "__piled__";

pub(super) fn syntax() -> TraceOutcome<SyntaxConfig> {
    SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()
}

pub(super) struct Prepared {
    pub source: String,
    pub has_generation_tags: bool,
}

/// Replaces transformers' `generation` tags with a filter block, which has its own scope as they
/// do. Also marks each attribute that [grows](super::piles).
pub(super) fn prepare(source: &str) -> TraceOutcome<Prepared> {
    use Token::{BlockStart, Ident};
    // Jinja turns every line end into LF.
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let tokens = tokenize(&source, false, syntax()?).collect::<TraceOutcome<Vec<_>>>()?;
    let (mut changed, mut done, mut has_generation_tags) = (String::new(), 0, false);
    for at in 0..tokens.len() {
        let (span, replacement) = match &tokens[at..] {
            [(BlockStart, _), (Ident("generation"), span), ..] => {
                has_generation_tags = true;
                (*span, format!("filter {GENERATION_FILTER} %}}{{% with"))
            }
            [(BlockStart, _), (Ident("endgeneration"), span), ..] => {
                (*span, "endwith %}{% endfilter".to_owned())
            }
            [(BlockStart, _), (Ident("set"), _), assignment @ ..] => match grown(assignment) {
                Some((name, span)) => (span, format!("{name}{PILED}")),
                None => continue,
            },
            _ => continue,
        };
        changed.extend([&source[done..span.start_offset as usize], &replacement]);
        done = span.end_offset as usize;
    }
    Ok(Prepared { source: changed + &source[done..], has_generation_tags })
}

/// The second `name` in `ns.name = ns.name + ...`, if the rest of the tag only adds to it.
fn grown<'a>(assignment: &[(Token<'a>, Span)]) -> Option<(&'a str, Span)> {
    use Token::*;
    let [(Ident(owner), _), (Dot, _), (Ident(name), _), (Assign, _), value @ ..] = assignment
    else {
        return None;
    };
    let [(Ident(read_from), _), (Dot, _), (Ident(read), span), (Plus | Tilde, _), rest @ ..] =
        value
    else {
        return None;
    };
    let mut depth = 0;
    let only_adds = |(token, _): &(Token<'_>, Span)| {
        depth += i32::from(matches!(token, ParenOpen | BracketOpen | BraceOpen));
        let is_inside = depth > 0;
        depth -= i32::from(matches!(token, ParenClose | BracketClose | BraceClose));
        match token {
            Ident("if" | "and" | "or" | "not" | "in" | "is") => is_inside,
            Ident(_) | Str(_) | String(_) | Int(_) | Plus | Tilde | Dot | Pipe => true,
            _ => is_inside,
        }
    };
    let mut terms = rest.iter().take_while(|(token, _)| !matches!(token, BlockEnd));
    ((owner, name) == (read_from, read) && terms.all(only_adds)).then_some((name, *span))
}
