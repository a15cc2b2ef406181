//! GPT-2's way of writing bytes as printable letters, which Hugging Face's files use.
//! Printable Latin-1 stands for itself, and the other 68 bytes, in order, for U+0100 onwards.

const fn is_printable(byte: u8) -> bool {
    matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..)
}

/// The byte that each code point stands for, if any.
const BYTES: [Option<u8>; 256 + 68] = {
    let mut bytes = [None; 256 + 68];
    let (mut byte, mut shifted) = (0, 256);
    while byte < 256 {
        if is_printable(byte as u8) {
            bytes[byte] = Some(byte as u8);
        } else {
            bytes[shifted] = Some(byte as u8);
            shifted += 1;
        }
        byte += 1;
    }
    bytes
};

/// The bytes that `letters` stand for, unless some letter stands for none.
pub fn decode(letters: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(letters.len());
    for letter in letters.chars() {
        bytes.push((*BYTES.get(letter as usize)?)?);
    }
    Some(bytes)
}
