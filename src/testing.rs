//! Random texts and vocabularies for the property tests.

use fastrand::Rng;

/// A member of every class that some grammar or normalizer treats specially.
#[rustfmt::skip]
const ATOMS: &[&str] = &[
    "a", "s", "t", "e", "l", "re", "ll", "word", "A", "S", "L", "VE", "Word", "é", "É", "ſ", "ǅ",
    "ʰ", "я", "ѐ", "Я", "ѡ", "中", "文", "䷀", "一", "龥", "龦", "の", "ー", "・", "\u{3040}",
    "\u{3099}", "한", "ᄒ", "ᅡ", "ᆫ", "ह", "ि", "\u{94d}", "𝐀", "𝐚", "𠀀", "\u{301}", "\u{323}",
    "\u{338}", "\u{fe0f}", "\u{212b}", "ﬁ", "1", "23", "٣", "９", "½", "𝟘", "\u{11de0}", " ", " ",
    " ", "  ", "\t", "\u{b}", "\u{85}", "\u{a0}", "\u{2000}", "\u{3000}", "\n", "\n", "\r", "\r\n",
    "'", "'", "'s", "'LL", "/", "!", ".", "=", "-", "_", "，", "’", "🦀", "\0", "\u{1c}", "\u{7f}",
    "\u{200d}", "\u{feff}", "\u{10ffff}",
];

/// Up to `atoms` atoms from a small random alphabet, so that rare neighbours meet, with some runs.
pub(crate) fn tricky_text(random: &mut Rng, atoms: usize) -> String {
    let alphabet: Vec<&str> =
        (0..random.usize(1..16)).map(|_| ATOMS[random.usize(..ATOMS.len())]).collect();
    let mut text = String::new();
    for _ in 0..random.usize(..=atoms) {
        let repeats = match random.u32(..20_000) {
            0 => random.usize(..6_000),
            1..300 => random.usize(..80),
            _ => 1,
        };
        text += &alphabet[random.usize(..alphabet.len())].repeat(repeats);
    }
    text
}
