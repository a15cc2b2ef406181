//! Generates Rust source for the per-character tables, which `src/pipeline/unicode/properties.rs`
//! includes. The classes follow Unicode 16, even if a dependency has newer data.

use std::collections::BTreeMap;
use std::iter::once;
use std::ops::RangeInclusive;

use regex_syntax::hir::{self, HirKind};
use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{
    IsNormalized, is_nfc_quick, is_nfd_quick, is_nfkc_quick, is_nfkd_quick,
};

use crate::pipeline::unicode::class::{Class, MAY_CHANGE, PAGE, bert};

const CODE_POINTS: usize = 0x11_0000;

/// The pattern for each character class. If a character matches several, the last one wins.
///
/// The last entry treats characters newer than Unicode 16 as unassigned. This keeps token ids the
/// same when `regex-syntax` moves to a newer Unicode.
const CLASSES: [(&str, Class); 9] = [
    (r"[\p{P}\p{S}]", Class::Punctuation),
    (r"[\p{Lu}\p{Lt}]", Class::Upper),
    (r"[\p{Lm}\p{Lo}]", Class::Caseless),
    // U+0295 is lowercase in Unicode 16, but caseless in Unicode 17, so it is listed by name.
    (r"[\p{Ll}\u0295]", Class::Lower),
    (r"\p{M}", Class::Mark),
    (r"\p{N}", Class::Number),
    (r"\s", Class::Blank),
    (r"[\r\n]", Class::Newline),
    (r"\P{Age=16.0}", Class::Control),
];

/// The characters of Unicode 17 that are combining marks with a class, that decompose, or that have
/// a lowercase form.
const CHANGEABLE_IN_17: &str = concat!(
    r"[\x{1acf}-\x{1add}\x{1ae0}-\x{1aeb}\x{10efa}\x{10efb}\x{1e6e3}\x{1e6e6}\x{1e6ee}\x{1e6ef}",
    r"\x{1e6f5}\x{a7f1}\x{a7ce}\x{a7d2}\x{a7d4}\x{16ea0}-\x{16eb8}]",
);

/// The categories that tokenizers has for BERT, which are those of Unicode 8. The characters that are
/// listed by name have changed their category since.
const BERT_CATEGORIES: [(&str, u8); 4] = [
    (r"[\p{Cc}\p{Co}\x{fffd}[\p{Cf}&&\p{Age=8.0}]--[\t\n\r]]", bert::CONTROL),
    (
        r"[\x{1734}\x{1171e}[\p{Mn}&&\p{Age=8.0}]--[\x{1885}\x{1886}\x{a9bd}\x{111c9}]]",
        bert::ACCENT,
    ),
    (r"[!-/:-@\[-`{-~\x{166d}\x{111c9}[\p{P}&&\p{Age=8.0}]]", bert::OLD_PUNCTUATION),
    (r"[!-/:-@\[-`{-~[\p{P}&&\p{Age=16.0}]]", bert::PUNCTUATION),
];

pub fn source() -> String {
    let mut classes = vec![Class::Control as u8; CODE_POINTS];
    for (pattern, class) in CLASSES {
        ranges(pattern).into_iter().for_each(|range| classes[range].fill(class as u8));
    }
    let class_name = |number: u8| {
        let (_, class) = CLASSES.iter().find(|(_, class)| *class as u8 == number).unwrap();
        format!("Class::{class:?}")
    };

    let mut ages = vec![u8::MAX; CODE_POINTS];
    ranges(CHANGEABLE_IN_17).into_iter().for_each(|range| ages[range].fill(17));
    for version in ["16.0", "15.1", "14.0", "13.0", "12.1", "11.0", "10.0", "9.0"] {
        let major = version[..version.len() - 2].parse().unwrap();
        ranges(&format!(r"\p{{Age={version}}}"))
            .into_iter()
            .for_each(|range| ages[range].fill(major));
    }

    let mut word_characters = vec![0; CODE_POINTS];
    ranges(r"[\w&&\p{Age=16.0}]").into_iter().for_each(|range| word_characters[range].fill(1));

    let mut categories = vec![0; CODE_POINTS];
    for (pattern, bit) in BERT_CATEGORIES {
        ranges(pattern).into_iter().flatten().for_each(|code_point| categories[code_point] |= bit);
    }

    let number = |entry: u8| entry.to_string();
    [
        table("CLASSES", "Class", &classes, class_name),
        table("WORD_CHARACTERS", "bool", &word_characters, |entry| (entry == 1).to_string()),
        table("AGES", "u8", &ages, number),
        table("NFC", "u8", &quick_check(|c| is_nfc_quick(once(c))), number),
        table("NFKC", "u8", &quick_check(|c| is_nfkc_quick(once(c))), number),
        table("NFD", "u8", &quick_check(|c| is_nfd_quick(once(c))), number),
        table("NFKD", "u8", &quick_check(|c| is_nfkd_quick(once(c))), number),
        table("BERT_CATEGORIES", "u8", &categories, number),
    ]
    .concat()
}

fn ranges(pattern: &str) -> Vec<RangeInclusive<usize>> {
    match regex_syntax::parse(pattern).expect("regex-syntax knows Unicode 16").kind() {
        HirKind::Class(hir::Class::Unicode(class)) => {
            class.iter().map(|range| range.start() as usize..=range.end() as usize).collect()
        }
        other => panic!("{pattern} is not a class: {other:?}"),
    }
}

/// Builds the quick-check table for one normalization form. An entry is `MAY_CHANGE` unless the
/// quick check says yes. Otherwise it is the character's canonical combining class.
fn quick_check(is_normalized: impl Fn(char) -> IsNormalized) -> Vec<u8> {
    let mut entries = vec![0; CODE_POINTS];
    for code_point in
        ranges(&format!(r"[\p{{Age=16.0}}{CHANGEABLE_IN_17}--\p{{Co}}]")).into_iter().flatten()
    {
        if let Some(character) = char::from_u32(code_point as u32) {
            entries[code_point] = match is_normalized(character) {
                IsNormalized::Yes => canonical_combining_class(character),
                IsNormalized::No | IsNormalized::Maybe => MAY_CHANGE,
            };
        }
    }
    entries
}

/// Writes the source of a `CharTable` called `name`. The entries are divided into pages, and
/// identical pages are stored once. `spell` turns an entry into a Rust expression of type `kind`.
fn table(name: &str, kind: &str, entries: &[u8], spell: impl Fn(u8) -> String) -> String {
    let mut numbers = BTreeMap::new();
    let mut pages = Vec::new();
    let mut page_numbers = Vec::new();
    for page in entries.chunks(PAGE) {
        page_numbers.push(*numbers.entry(page).or_insert_with(|| {
            let spelled: Vec<String> = page.iter().map(|&entry| spell(entry)).collect();
            pages.push(format!("[{}]", spelled.join(",")));
            pages.len() - 1
        }));
    }
    let pages = pages.join(",\n");
    format!(
        "pub(crate) static {name}: CharTable<{kind}> = \
         CharTable {{ page_numbers: &{page_numbers:?}, pages: &[{pages}] }};\n"
    )
}
