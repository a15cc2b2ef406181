//! Decoding with options. The ids and offsets are tiktoken's.

use corebpe::{CoreBPE, Error};

/// "a crab:🦀", whose crab has three tokens.
const CRAB: [u32; 6] = [64, 60512, 25, 9468, 99, 222];
const END_OF_TEXT: u32 = 100257;

fn cl100k() -> CoreBPE {
    CoreBPE::from_name("cl100k_base").unwrap()
}

#[test]
fn half_a_character_is_an_error_unless_decoding_is_lossy() {
    let (bpe, rows) = (cl100k(), [&CRAB[..], &CRAB[..4], &CRAB[4..]]);
    let lossy = bpe.decoder().decode_lossy_batch(rows).unwrap();
    assert_eq!(lossy, ["a crab:🦀", "a crab:\u{fffd}", "\u{fffd}\u{fffd}"]);
    let error = bpe.decoder().decode_batch(rows.iter().map(|row| row.to_vec())).unwrap_err();
    assert!(matches!(error, Error::InItem { index: 1, .. }));
    assert!(matches!(error.root_cause(), Error::InvalidUtf8 { position: 3 }));
}

#[test]
fn positions_count_the_ids_that_are_skipped() {
    let (bpe, padding) = (cl100k(), u32::MAX);
    let decoder = bpe.decoder().skip_special(true).skip_id(padding);
    assert_eq!(decoder.decode(&[padding, 64, END_OF_TEXT, 25]).unwrap(), "a:");
    assert!(matches!(
        decoder.decode(&[padding, END_OF_TEXT, 200_000]),
        Err(Error::UnknownId { id: 200_000, position: 2 })
    ));
    assert!(matches!(
        decoder.decode(&[END_OF_TEXT, 64, 9468]),
        Err(Error::InvalidUtf8 { position: 2 })
    ));
}

#[test]
fn a_token_starts_where_its_first_character_does() {
    let (text, offsets) = cl100k().decoder().decode_with_offsets(&CRAB.repeat(2)[..7]).unwrap();
    assert_eq!((&*text, offsets), ("a crab:🦀a", vec![0, 1, 6, 7, 7, 7, 11]));
}

#[test]
fn unknown_ids_can_be_skipped() {
    let (bpe, ids) = (cl100k(), [9468, 200_000, 99, 222, 100_256]);
    assert_eq!(bpe.decoder().skip_unknown(true).decode(&ids).unwrap(), "🦀");
}

#[test]
fn a_stream_goes_on_from_a_prompt_until_a_stop_string() {
    let stream = cl100k().decode_stream().skip_unknown(true).stop(["a c", "crab"]).unwrap();
    let mut stream = stream.after_prompt(&CRAB[..4]).unwrap();
    let steps = [99, 200_000, 222, 64, 60512, 25].map(|id| stream.step(id).unwrap());
    assert_eq!(steps, ["", "", "🦀", "", "", ""]);
    assert_eq!((stream.flush().as_str(), stream.stopped()), ("", Some("a c")));
}
