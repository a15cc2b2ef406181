//! GPT-2's byte-level alphabet, which Hugging Face's files use to write bytes as printable
//! characters ("letters").
//!
//! A byte that is printable in Latin-1 is written as that character. The other 68 bytes are
//! written, in order, as U+0100 onwards. For example, a space is written as `Ġ` (U+0120).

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

/// The letter of each byte.
pub(crate) const LETTERS: [char; 256] = {
    let mut letters = ['\0'; 256];
    let mut letter = 0;
    while letter < BYTES.len() {
        if let Some(byte) = BYTES[letter] {
            letters[byte as usize] = char::from_u32(letter as u32).unwrap();
        }
        letter += 1;
    }
    letters
};

/// Writes `bytes` as letters.
pub(crate) fn encode(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| LETTERS[usize::from(byte)]).collect()
}

/// Converts `letters` to the bytes that they stand for. Returns `None` if any character is not in
/// the byte-level alphabet.
pub fn decode(letters: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(letters.len());
    for letter in letters.chars() {
        bytes.push((*BYTES.get(letter as usize)?)?);
    }
    Some(bytes)
}
