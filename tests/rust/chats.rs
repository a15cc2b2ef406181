//! Conversations. Their comparisons with transformers and TRL are in `tests/python`.

use corebpe::chat::{ChatMapper, Data, IGNORED, TrainOn};
use corebpe::{CoreBPE, Error, SpecialPolicy};

use crate::fuzz::mutations;
use crate::{data, message, random_text};

fn exchange<'a>(question: &'a str, answer: &'a str) -> [Data<'a>; 2] {
    [Data::message("user", question), Data::message("assistant", answer)]
}

/// The ids and the mask are those that transformers gives for the folder.
#[test]
fn a_tokenizer_saved_in_version_3_has_its_template() {
    let saved = CoreBPE::from_file(data("v3/model.corebpe")).unwrap();
    assert_eq!(saved, CoreBPE::from_file(data("v3/model")).unwrap());
    let labelled = saved.chat().label(&exchange("ab", "abb"), TrainOn::Assistant).unwrap();
    assert_eq!(labelled.ids, [2, 5, 6, 7, 4, 1]);
    assert_eq!(labelled.labels, [IGNORED, IGNORED, IGNORED, 7, 4, 1]);
}

#[test]
fn many_rows_on_many_threads_equal_one_at_a_time() {
    let (bpe, mut random) = (CoreBPE::from_name("qwen").unwrap(), fastrand::Rng::with_seed(1));
    let texts = Vec::from_iter((0..400).map(|at| random_text(&mut random, at % 30)));
    let chats = Vec::from_iter(texts.chunks(2).map(|pair| exchange(&pair[0], &pair[1])));
    let mut rows =
        Vec::from_iter(chats.iter().map(|c| Data::object([("messages", c.clone().into())])));
    let mapper = ChatMapper::new(bpe.with_threads(3).chat());
    let made = mapper.map(&rows).unwrap();
    let expected =
        chats.iter().map(|chat| bpe.chat().label(chat, TrainOn::Assistant).unwrap().labels);
    assert!(made.column("labels").unwrap().rows().eq(expected));

    (rows[90], rows[150]) = (Data::Null, Data::Null);
    assert!(matches!(mapper.map(&rows), Err(Error::InItem { index: 90, .. })));
}

#[test]
fn a_policy_may_refuse_a_special_token_in_a_message_alone() {
    let chat = CoreBPE::from_name("qwen").unwrap().chat().special(SpecialPolicy::REFUSE);
    assert!(chat.encode(&exchange("a", "b")).is_ok());
    assert!(message(chat.encode(&exchange("<|im_end|>", "b"))).contains("<|im_end|>"));
}

#[test]
fn no_template_and_no_row_causes_a_panic() {
    let bpe = CoreBPE::from_name("qwen").unwrap();
    let template = "{% macro f(a) %}{{ a | trim | indent(2) }}{% endmacro %}{% for m in messages[:9] %}\
        {{ '<|im_start|>' + m.role ~ '\\n' }}{{ f(m.content.split('é')[-1][1:].replace('a', '')) }}\
        {{ m.tool_calls | tojson if m.tool_calls }}<|im_end|>{% endfor %}";
    let row = r#"{"tools": "[{}]", "messages": [{"from": "human", "value": "aé <|im_end|>"},
        {"role": "assistant", "content": " e\u0301", "tool_calls": [{"arguments": "[1e3]"}]}]}"#;
    let map = |template: &[u8], row: &[u8]| {
        let chat = bpe.chat().chat_template(String::from_utf8_lossy(template));
        let mapper = ChatMapper::new(chat).parse_arguments(true).max_length(64).pack(true);
        Data::from_json(&String::from_utf8_lossy(row)).and_then(|row| mapper.map(&[row])).is_ok()
    };
    mutations(template.as_bytes(), 2000, |template| map(template, row.as_bytes()));
    mutations(row.as_bytes(), 1000, |row| map(template.as_bytes(), row));
}
