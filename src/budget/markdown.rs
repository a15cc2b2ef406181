//! Finds the headings and the code blocks of a Markdown text, in one pass over its lines. It reads only
//! as much of the syntax as it takes to tell them from each other and from prose.

use std::cmp::Reverse;
use std::ops::Range;

use crate::error::Result;
use crate::sys::{interrupt, memory};

/// A line that is indented this far is code.
const CODE_INDENT: usize = 4;

#[derive(Default)]
pub(super) struct Outline {
    headings: Vec<Heading>,
    /// Each starts at the start of a line, and ends before a line break.
    code: Vec<Range<usize>>,
}

struct Heading {
    start: usize,
    /// Where the first character after it is, other than white space.
    body: usize,
    level: usize,
}

/// What the lines so far leave open.
#[derive(Clone, Copy)]
enum Open {
    Nothing,
    /// It becomes a heading if it is underlined.
    Paragraph {
        start: usize,
    },
    IndentedCode,
    Fence {
        mark: char,
        len: usize,
        indent: usize,
        is_quoted: bool,
    },
}

/// A line's indentation and the rest of it. `prefixes` are the characters that count as indentation.
fn indented<'a>(line: &'a str, prefixes: &str) -> (usize, &'a str) {
    let rest = line.trim_start_matches(|character| prefixes.contains(character));
    let indent = line[..line.len() - rest.len()]
        .bytes()
        .map(|byte| if byte == b'\t' { CODE_INDENT } else { 1 });
    (indent.sum(), rest)
}

fn is_quoted(line: &str) -> bool {
    line.trim_start().starts_with('>')
}

fn run_of(mark: char, text: &str) -> usize {
    text.len() - text.trim_start_matches(mark).len()
}

/// The fence that `line` opens, perhaps inside a list or a quotation.
fn opened_fence(line: &str) -> Option<Open> {
    let (indent, rest) = indented(line, " \t>-*+.)0123456789");
    let mark = rest.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let len = run_of(mark, rest);
    (len >= 3 && !(mark == '`' && rest[len..].contains(mark))).then_some(Open::Fence {
        mark,
        len,
        indent,
        is_quoted: is_quoted(line),
    })
}

impl Outline {
    pub fn of(text: &str) -> Result<Self> {
        let (mut outline, mut open, mut at) = (Self::default(), Open::Nothing, 0);
        while at < text.len() {
            let end = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[at..])
                .map_or(text.len(), |len| at + len);
            interrupt::poll(end + 1 - at)?;
            open = outline.read_line(text, at..end, open)?;
            at = end + if text[end..].starts_with("\r\n") { 2 } else { 1 };
        }
        Ok(outline)
    }

    fn read_line(&mut self, text: &str, place: Range<usize>, open: Open) -> Result<Open> {
        let line = text[place.clone()].trim_start_matches('\u{feff}').trim_end();
        let (indent, rest) = indented(line, " \t");
        let extend_code = |outline: &mut Self| {
            outline.code.last_mut().into_iter().for_each(|code| code.end = place.end)
        };
        // A quotation's end is also that of a fence inside it.
        if let Open::Fence { mark, len, indent: opened_at, is_quoted: was_quoted } = open
            && (is_quoted(line) || !was_quoted)
        {
            extend_code(self);
            let (indent, rest) = indented(line, " \t>");
            let closes = run_of(mark, rest) == rest.len()
                && rest.len() >= len
                && indent < opened_at + CODE_INDENT;
            return Ok(if closes { Open::Nothing } else { open });
        }
        let has_front_matter =
            || text[place.end..].contains("\n---") && !text[place.end..].starts_with("\n\n");
        let front_matter = (place.start == 0 && line == "---" && has_front_matter())
            .then_some(Open::Fence { mark: '-', len: 3, indent: 0, is_quoted: false });
        if let Some(fence) = opened_fence(line).or(front_matter) {
            return memory::push(&mut self.code, place).map(|()| fence);
        }
        let hashes = run_of('#', rest);
        let underline = ['=', '-'].into_iter().position(|mark| run_of(mark, rest) == rest.len());
        let (start, level) = match (open, underline) {
            (Open::IndentedCode, _) if rest.is_empty() => return Ok(open),
            _ if rest.is_empty() => return Ok(Open::Nothing),
            (Open::IndentedCode, _) if indent >= CODE_INDENT => {
                extend_code(self);
                return Ok(open);
            }
            (Open::Nothing, _) if indent >= CODE_INDENT => {
                return memory::push(&mut self.code, place).map(|()| Open::IndentedCode);
            }
            (Open::Paragraph { .. }, _) if indent >= CODE_INDENT => return Ok(open),
            _ if indent >= CODE_INDENT => return Ok(Open::Nothing),
            _ if (1..=6).contains(&hashes)
                && matches!(rest.as_bytes().get(hashes), None | Some(b' ' | b'\t')) =>
            {
                (place.start, hashes)
            }
            (Open::Paragraph { start }, Some(index)) => (start, index + 1),
            (Open::Paragraph { .. }, None) => return Ok(open),
            _ => return Ok(Open::Paragraph { start: place.start }),
        };
        let body = text.len() - text[place.end..].trim_start().len();
        memory::push(&mut self.headings, Heading { start, body, level }).map(|()| Open::Nothing)
    }

    /// The heading that a cut at `at` would part from all that follows it.
    fn stranded(&self, at: usize) -> Option<&Heading> {
        self.headings[..self.headings.partition_point(|heading| heading.start < at)]
            .last()
            .filter(|heading| at <= heading.body)
    }

    pub fn starts_section(&self, at: usize) -> bool {
        self.headings.binary_search_by_key(&at, |heading| heading.start).is_ok()
    }

    pub fn strands_heading(&self, at: usize) -> bool {
        self.stranded(at).is_some()
    }

    /// The code block that a cut at `at` would divide.
    pub fn code_around(&self, at: usize) -> Option<Range<usize>> {
        self.code[..self.code.partition_point(|code| code.start < at)]
            .last()
            .filter(|code| at < code.end)
            .cloned()
    }

    /// The starts of sections after `within.start` and up to `within.end`. Those of the highest level come
    /// first, and the last of those first. So a section is divided only if it does not fit.
    pub fn sections(&self, within: Range<usize>) -> Vec<usize> {
        let [first, end] = [within.start, within.end]
            .map(|at| self.headings.partition_point(|heading| heading.start <= at));
        let is_apart = |heading: &&Heading| {
            self.stranded(heading.start).is_none_or(|above| above.level >= heading.level)
        };
        let mut headings =
            Vec::from_iter(self.headings[first..end.max(first)].iter().filter(is_apart));
        headings.sort_by_key(|heading| (heading.level, Reverse(heading.start)));
        headings.into_iter().map(|heading| heading.start).collect()
    }
}
