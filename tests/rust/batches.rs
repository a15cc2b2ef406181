//! Encoding and decoding, singly and on any number of threads.

use corebpe::{CoreBPE, Error, Side, SpecialPolicy, Text};

use crate::{data, message, random_text, tiny};

#[test]
fn known_traps_give_tiktokens_ids() {
    let mut seen = 0;
    for line in std::fs::read_to_string(data("cases.jsonl")).unwrap().lines() {
        // A case with a lone surrogate is no `str`; the Python tests have it.
        let Ok(case) = serde_json::from_str::<serde_json::Value>(line) else { continue };
        for (name, ids) in case["encode_ordinary"].as_object().unwrap() {
            let found =
                CoreBPE::from_name(name).unwrap().encode_ordinary(case["text"].as_str().unwrap());
            assert_eq!(serde_json::json!(found.unwrap()), *ids, "{name}: {}", case["why"]);
            seen += 1;
        }
    }
    assert!(seen > 60);
}

#[test]
fn ids_depend_on_neither_threads_nor_caches_nor_the_form_of_the_text() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["gpt2", "cl100k_base", "o200k_base", "qwen"] {
        let bpe = CoreBPE::from_name(name).unwrap();
        let sizes = [0, 3, 40_000, 0, 500, 500, 20_000, 1];
        let texts = sizes.map(|words| random_text(&mut random, words));
        let one_by_one = texts.each_ref().map(|text| {
            let mut ids = Vec::new();
            bpe.with_cache_bytes(0).encode_into(text, &SpecialPolicy::AS_TEXT, &mut ids).unwrap();
            ids
        });
        let wide = texts.each_ref().map(|text| text.encode_utf16().collect::<Vec<_>>());
        for threads in [1, 2, 3, 8] {
            let bpe = bpe.with_threads(threads).with_cache_bytes(random.usize(..100_000));
            let batch = bpe.encode_ordinary_batch(&texts).unwrap();
            assert!(batch.iter().eq(&one_by_one), "{name} on {threads} threads");
            assert_eq!(
                bpe.batch().encode(&wide.each_ref().map(|units| Text::Utf16(units))).unwrap(),
                batch
            );
            assert_eq!(bpe.count_batch(&texts).unwrap(), one_by_one.each_ref().map(Vec::len));
            assert_eq!(bpe.encode_ordinary(&texts[2]).unwrap(), one_by_one[2]);
            if name != "qwen" {
                assert_eq!(bpe.decode_batch(&one_by_one).unwrap(), texts);
            }
        }
    }
}

#[test]
fn each_call_has_its_own_policy() {
    let bpe = tiny();
    assert_eq!(
        bpe.encode("abb<end> ab<stop>", &SpecialPolicy::ALLOW).unwrap(),
        [1000, 2000, 9, 70, 2000]
    );
    let refused = bpe.encode_batch(&["a", "a<stop>"], &SpecialPolicy::REFUSE.allow("<end>"));
    assert!(
        message(refused)
            .starts_with("item 1 of the batch: the text holds the special token \"<stop>\"")
    );
    assert!(matches!(bpe.encode_ordinary("a<end>"), Err(Error::MissingByte(b'<'))));
    assert!(message(bpe.encode("a", &SpecialPolicy::REFUSE.allow("<edn>"))).contains("spelling"));
}

#[test]
fn tokens_are_found_both_ways() {
    let bpe = tiny();
    assert_eq!(
        ["abb", "<stop>", "ba"].map(|token| bpe.token_id(token)),
        [Some(1000), Some(2000), None]
    );
    assert_eq!(
        [70, 2000, 7].map(|id| bpe.token_bytes(id)),
        [Some(&b"ab"[..]), Some(b"<end>"), None]
    );
    assert!(message(bpe.decode(&[5, 6, 7])).starts_with("id 7 at position 2"));
    let crab = CoreBPE::from_name("cl100k_base").unwrap();
    assert!(matches!(crab.decode(&[64, 9468]), Err(Error::InvalidUtf8 { position: 1 })));
    assert!(message(CoreBPE::from_name("o200k-base")).contains("did you mean o200k_base?"));
}

#[test]
fn a_million_spaces_before_an_x_are_encoded() {
    let text = " ".repeat(1_000_000) + "x";
    for name in CoreBPE::names() {
        let bpe = CoreBPE::from_name(name).unwrap();
        assert!(bpe.decode(&bpe.encode_ordinary(&text).unwrap()).unwrap() == text, "{name}");
    }
}

#[test]
fn an_interrupt_stops_a_batch() {
    let (bpe, text) = (CoreBPE::from_name("gpt2").unwrap(), "some words ".repeat(100_000));
    for threads in [1, 3] {
        let stopped =
            bpe.batch().threads(threads).interrupt(&|| true).count(&vec![Text::from(&text); 2000]);
        assert!(matches!(stopped, Err(Error::Interrupted)));
    }
}

#[test]
fn budgets_are_kept_and_offsets_are_bytes() {
    let mut random = fastrand::Rng::with_seed(2);
    let (bpe, policy) = (CoreBPE::from_name("o200k_base").unwrap(), SpecialPolicy::AS_TEXT);
    for _ in 0..300 {
        let (text, limit) = (random_text(&mut random, 60), random.usize(4..30));
        let (ids, spans) = bpe.encode_with_offsets(&text, &policy).unwrap();
        let mut end = 0;
        for (&id, span) in ids.iter().zip(spans) {
            let start = end;
            end += bpe.token_bytes(id).unwrap().len();
            assert_eq!(span, text.floor_char_boundary(start)..text.ceil_char_boundary(end));
        }
        assert_eq!(
            bpe.count_up_to(&text, limit).unwrap(),
            Some(ids.len()).filter(|&len| len <= limit)
        );
        let kept = bpe.truncate(&text, limit, Side::Left, &policy).unwrap();
        assert!(text.ends_with(kept) && bpe.count(kept).unwrap() <= limit);

        let (mut done, overlap) = (0, random.usize(..limit));
        for chunk in bpe.chunks(&text, limit, overlap, &policy).unwrap() {
            assert!(text[chunk.start..].starts_with(chunk.text));
            assert!(bpe.count(&text[chunk.start..done]).unwrap() <= overlap);
            assert!(bpe.count(chunk.text).unwrap() == chunk.tokens && chunk.tokens <= limit);
            assert!(std::mem::replace(&mut done, chunk.start + chunk.text.len()) < done);
        }
        assert_eq!(done, text.len());
    }
}

#[test]
fn an_iterator_gives_what_a_slice_does_across_its_lots() {
    let bpe = CoreBPE::from_name("cl100k_base").unwrap();
    // With what each text costs besides its bytes, these make two lots.
    let texts = || (0..900_000).map(|number| number.to_string());
    let (call, all) = (bpe.batch().suffix(&[100257]), texts().collect::<Vec<_>>());
    let expected = call.encode(&all.iter().map(Text::from).collect::<Vec<_>>()).unwrap();
    assert!(call.encode_iter(texts()).unwrap() == expected);
    assert!(call.count_iter(texts()).unwrap().into_iter().eq(expected.iter().map(<[u32]>::len)));
    assert!(call.encode_iter([""; 0]).unwrap().is_empty());

    let policy = SpecialPolicy::REFUSE;
    let refused = bpe.batch().special(&policy).encode_iter(texts().chain(["<|endoftext|>".into()]));
    assert!(matches!(refused, Err(Error::InItem { index: 900_000, .. })));
}

#[test]
fn chunks_are_the_same_on_any_number_of_threads() {
    let texts = ["One two three. Four five.\n\n".repeat(4000), String::new(), "six".to_owned()];
    let split = |threads| {
        let bpe = CoreBPE::from_name("cl100k_base").unwrap().with_threads(threads);
        let chunker = bpe.chunker(12).boundary(corebpe::Boundary::Paragraph);
        let batch = chunker.split_batch(&texts).unwrap();
        assert_eq!(batch[0], chunker.split(&texts[0]).unwrap());
        batch
    };
    let batch = split(3);
    assert_eq!(Vec::from_iter(batch.iter().map(Vec::len)), [4000, 0, 1]);
    assert!(batch[0].iter().all(|chunk| (chunk.text.len(), chunk.tokens) == (27, 7)));
    assert_eq!(batch, split(1));
}

/// The fixture puts `<s>`, which is 6, on both sides of a text.
#[test]
fn the_models_tokens_are_added_on_request_and_never_doubled() {
    let bpe = CoreBPE::from_file(crate::data("v1/tokenizer.json")).unwrap();
    let policy = SpecialPolicy::ALLOW;
    let (batch, texts) = (bpe.batch().special(&policy), ["ab", " <s>ab<s>"].map(Text::from));
    let rows = batch.add_special_tokens().encode(&texts).unwrap();
    assert_eq!(Vec::from_iter(rows.iter()), [[6, 3, 2, 6]; 2]);
    assert_eq!(batch.prefix(&[6]).encode(&texts).unwrap()[1], [6, 6, 3, 2, 6]);
    let chunks = |chunker: corebpe::Chunker<'_>| chunker.split("ab ab").unwrap().len();
    assert_eq!((chunks(bpe.chunker(4)), chunks(bpe.chunker(4).reserve(0))), (2, 1));
}

#[test]
fn a_batch_can_move_to_another_thread_and_its_result_can_be_looped_over() {
    let bpe = CoreBPE::from_name("cl100k_base").unwrap();
    let batch = bpe.batch().interrupt(&|| false);
    let encode = move || batch.encode_iter(["hello world", "", "hello"]).unwrap();
    let encoded = std::thread::scope(|scope| scope.spawn(encode).join().unwrap());
    let mut rows = Vec::new();
    for row in &encoded {
        rows.push(row);
    }
    assert_eq!(rows, [&[15339, 1917][..], &[], &[15339]]);
    assert!(encoded.iter().len() == 3 && encoded.iter().rev().eq(rows.into_iter().rev()));
}

/// The rows are those that tokenizers gives.
#[test]
fn pairs_get_the_layout_of_their_model() {
    let bert = CoreBPE::from_file(crate::data("v6/word_piece.corebpe")).unwrap();
    let (batch, texts) =
        (bert.batch().add_special_tokens().max_tokens(6), ["abb", "a b e"].map(Text::from));
    let pair = |truncation| batch.encode_pairs(&texts[..1], &texts[1..], truncation);
    let rows = pair(corebpe::Truncation::OnlySecond).unwrap();
    assert_eq!(
        (&rows.ids[0], &rows.type_ids[0]),
        (&[1, 4, 5, 2, 3, 2][..], &[0, 0, 0, 0, 1, 1][..])
    );
    assert_eq!(pair(corebpe::Truncation::LongestFirst).unwrap().ids[0], [1, 4, 2, 3, 8, 2]);
    assert!(crate::message(pair(corebpe::Truncation::OnlyFirst)).contains("may not be cut"));
}
