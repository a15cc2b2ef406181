//! Checks that an Oniguruma regex uses only constructs that mean the same in corebpe. Each construct
//! that is allowed here is compared with tokenizers in `tests/python/test_regexes.py`.
//!
//! Only a file's regexes are checked. A saved tokenizer opens whatever its regexes are.

use crate::definition::{Definition, NormalStep, Regex, Syntax};
use crate::error::{Error, Result};

/// The general categories and scripts that `\p{...}` may name.
const PROPERTIES: &str = "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk \
    So Z Zs Zl Zp C Cc Cf Co Cn Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic \
    Georgian Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin \
    Malayalam Mongolian Myanmar Oriya Sinhala Tamil Telugu Thai Tibetan";

/// If case is ignored, Oniguruma lets one character such as `ß` or `ﬁ` match each of these pairs.
const FOLDED_PAIRS: [[char; 2]; 5] = [['s', 's'], ['s', 't'], ['f', 'f'], ['f', 'i'], ['f', 'l']];

const MAX_DEPTH: usize = 32;

pub(super) fn check(Definition { rules, .. }: &Definition) -> Result<()> {
    let replaced = rules.normalize.iter().filter_map(|step| match step {
        NormalStep::ReplaceMatches { regex, .. } => Some(("normalizer", regex.clone())),
        _ => None,
    });
    let delimiters = rules.split.iter().filter_map(|step| rules.conventions().delimiter_of(step));
    for (key, Regex { text, syntax }) in
        replaced.chain(delimiters.map(|d| ("pre_tokenizer", d.regex)))
    {
        let mut parser = Parser { rest: &text, depth: 0 };
        if syntax == Syntax::Oniguruma
            && let Err(what) = parser.whole()
        {
            let shown =
                |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
            return Err(Error::Unsupported(format!(
                "the `{key}` pattern /{}/ has {what} near character {}, which corebpe cannot \
                 reproduce exactly; use the tokenizers library for this model",
                text.chars().map(shown).collect::<String>(),
                text[..text.len() - parser.rest.len()].chars().count(),
            )));
        }
    }
    Ok(())
}

/// Whether corebpe knows exactly what Oniguruma does with this regex.
pub(crate) fn is_understood(regex: &str) -> bool {
    Parser { rest: regex, depth: 0 }.whole().is_ok()
}

/// An error says what is not allowed.
type Parsed<T = ()> = Result<T, &'static str>;

const INVALID: &str = "something that is not valid";

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Parsed<char> {
        let first = self.rest.chars().next().ok_or(INVALID)?;
        self.rest = &self.rest[first.len_utf8()..];
        Ok(first)
    }

    fn close(&mut self, bracket: &str) -> Parsed {
        if self.eat(bracket) { Ok(()) } else { Err(INVALID) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let parsed = if self.depth > MAX_DEPTH { Err("too many levels") } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    fn whole(&mut self) -> Parsed {
        self.branches()?;
        if self.rest.is_empty() { Ok(()) } else { Err(INVALID) }
    }

    /// Parses `a|b|c`, and returns whether it may match an empty text. So do the methods below.
    fn branches(&mut self) -> Parsed<bool> {
        let (mut any, mut this) = (false, true);
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                (any, this) = (any | this, true);
            } else {
                let atom = self.atom()?;
                this &= self.repeats(atom)?;
            }
        }
        Ok(any | this)
    }

    fn atom(&mut self) -> Parsed<bool> {
        if ["^", "$", r"\A", r"\z", r"\b", r"\B"].iter().any(|assertion| self.eat(assertion)) {
            return Ok(true);
        }
        if self.eat("(") {
            return self.nested(Self::group);
        }
        self.one_character().map(|()| false)
    }

    fn one_character(&mut self) -> Parsed {
        match self.next()? {
            '[' => self.nested(Self::class),
            '\\' => self.escape().map(drop),
            '?' | '*' | '+' | '(' | ')' | '|' | '^' | '$' => Err(INVALID),
            '{' => Err("a brace that is not escaped"),
            _ => Ok(()),
        }
    }

    fn group(&mut self) -> Parsed<bool> {
        let may_be_empty = if self.eat("?i:") {
            self.ignoring_case()?
        } else if self.eat("?=") || self.eat("?!") {
            self.branches().map(|_| true)?
        } else if self.eat("?<=") || self.eat("?<!") {
            while !self.rest.starts_with(')') {
                self.one_character().map_err(|_| "a look-behind that is not a plain text")?;
            }
            true
        } else if self.eat("?:") || self.eat("?>") || !self.rest.starts_with('?') {
            self.branches()?
        } else {
            return Err("a flag or a group other than (?:...), (?i:...), (?>...) and look-around");
        };
        self.close(")").map(|()| may_be_empty)
    }

    /// The inside of `(?i:...)`: alternatives of ASCII characters and of simple classes.
    fn ignoring_case(&mut self) -> Parsed<bool> {
        let refused = "case folding of something other than simple ASCII text";
        let is_plain = |c: char| c.is_ascii() && !r"\[](){}.*+?^$|&-~:".contains(c);
        let (mut any_is_empty, mut previous) = (false, String::new());
        while !self.rest.starts_with(')') {
            let mut these = String::new();
            match self.next()? {
                '|' => any_is_empty |= previous.is_empty(),
                '[' => {
                    these = self.rest.split(']').next().unwrap_or_default().to_ascii_lowercase();
                    self.rest = self.rest.get(these.len() + 1..).ok_or(INVALID)?;
                    let ranges_as_letters = these.replace("a-z", "abcdefghijklmnopqrstuvwxyz");
                    these = Some(ranges_as_letters).filter(|all| !all.is_empty()).ok_or(INVALID)?;
                }
                character => these.push(character.to_ascii_lowercase()),
            }
            if !these.chars().all(is_plain) {
                return Err(refused);
            }
            if FOLDED_PAIRS.iter().any(|&[a, b]| previous.contains(a) && these.contains(b)) {
                return Err("case folding of two letters that one character also matches");
            }
            previous = these;
        }
        Ok(any_is_empty || previous.is_empty())
    }

    fn repeats(&mut self, mut may_be_empty: bool) -> Parsed<bool> {
        let (min, is_counted) = match self.rest.chars().next() {
            Some('?' | '*') => (0, false),
            Some('+') => (1, false),
            Some('{') => (self.counts()?, true),
            _ => return Ok(may_be_empty),
        };
        self.rest = &self.rest[1..];
        if may_be_empty {
            return Err("a repeat of something that may be empty");
        }
        may_be_empty = min == 0;
        // After braces, `+` is a second repeat. So is `?` after `{n}`, which may then match nothing.
        if self.eat("?") {
            may_be_empty |= is_counted;
        } else if self.eat("+") && is_counted && may_be_empty {
            return Err("a repeat of something that may be empty");
        }
        if self.rest.starts_with(['?', '*', '+', '{']) {
            Err("a repeat of a repeat")
        } else {
            Ok(may_be_empty)
        }
    }

    /// Parses `{n}`, `{n,}` or `{n,m}` up to its last brace, and returns `n`.
    fn counts(&mut self) -> Parsed<u16> {
        let inside = self.rest[1..].split('}').next().filter(|_| self.rest.contains('}'));
        let inside = inside.ok_or("a brace that is not escaped")?;
        let number = |digits: &str| digits.parse::<u16>().ok().filter(|_| !digits.starts_with('+'));
        let (min, max) = match inside.split_once(',') {
            Some((min, "")) => (number(min), Some(u16::MAX)),
            Some((min, max)) => (number(min), number(max)),
            None => (number(inside), number(inside)),
        };
        self.rest = &self.rest[1 + inside.len()..];
        let counts = min.zip(max).filter(|&(min, max)| min <= max && max > 0);
        counts.map(|(min, _)| min).ok_or("counts other than {n}, {n,} and {n,m}")
    }

    /// Parses what follows a backslash. Returns whether it is one character, and not a set.
    fn escape(&mut self) -> Parsed<bool> {
        let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let braced = self.rest.get(1..).and_then(|rest| rest.strip_prefix('{')?.split_once('}'));
        let (digits, rest) = match (self.next()?, braced) {
            ('s' | 'S' | 'd' | 'D' | 'w' | 'W', _) => return Ok(false),
            ('p' | 'P', Some((name, rest))) if PROPERTIES.split(' ').any(|known| known == name) => {
                self.rest = rest;
                return Ok(false);
            }
            ('p' | 'P', _) => {
                return Err("a property other than a category or a common script in braces");
            }
            ('n' | 'r' | 't' | 'f' | 'v' | ' ', _) => return Ok(true),
            (symbol, _) if symbol.is_ascii_punctuation() => return Ok(true),
            ('x', Some(braced)) => braced,
            // Oniguruma takes a higher number for one byte of UTF-8.
            ('x', None) if self.rest < "8" => self.rest.split_at_checked(2).ok_or(INVALID)?,
            ('u', None) => self.rest.split_at_checked(4).ok_or(INVALID)?,
            _ => return Err("an escape that is not known to mean the same"),
        };
        self.rest = rest;
        if is_hex(digits) { Ok(true) } else { Err(INVALID) }
    }

    /// Parses a class after its opening bracket.
    fn class(&mut self) -> Parsed {
        self.eat("^");
        if self.rest.starts_with(':') {
            return Err("a POSIX class");
        }
        let (mut is_first, mut can_start_range) = (true, false);
        loop {
            let is_operator =
                ["--", "~~", "&&&", "&&]", "&&-", "&&^"].iter().any(|op| self.rest.starts_with(op));
            if is_operator || is_first && self.rest.starts_with("&&") {
                return Err("an operator in a class other than && between two sets");
            }
            can_start_range = match self.next()? {
                ']' if is_first => return Err("a bracket that is not escaped"),
                ']' => return Ok(()),
                '[' => self.nested(Self::class).map(|()| false)?,
                '\\' => self.escape()?,
                '&' if self.eat("&") => false,
                '-' if is_first || self.rest.starts_with(']') => false,
                '-' if can_start_range => self.range_end().map(|()| false)?,
                '-' => return Err("a hyphen in a class that is not escaped"),
                _ => true,
            };
            is_first = false;
        }
    }

    fn range_end(&mut self) -> Parsed {
        match self.next()? {
            '\\' if self.escape()? => Ok(()),
            '&' if !self.rest.starts_with('&') => Ok(()),
            '\\' | '[' | '&' | '-' => Err("a hyphen in a class that is not escaped"),
            _ => Ok(()),
        }
    }
}
