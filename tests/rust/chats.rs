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

/// Like Qwen 3's, this template opens only the last turn with a thought.
const REWRITING: &str = "{% for m in messages %}<{{ m.role }}>\
    {{ '<think></think>' if loop.last and m.role != 'user' }}{{ m.content }}<end>{% endfor %}\
    {{ '<assistant>' if add_generation_prompt }}";

#[test]
fn a_conversation_that_needs_several_rows_gets_them_from_a_mapper() {
    let bpe = CoreBPE::from_name("qwen").unwrap();
    let chat = bpe.chat().chat_template(REWRITING);
    let messages = [exchange("a", "b"), exchange("c", "d")].concat();
    assert!(message(chat.label(&messages, TrainOn::Assistant)).contains("needs 2 rows"));

    let (rows, mapper) = ([Data::object([("messages", messages.into())])], ChatMapper::new(chat));
    let made = mapper.map(&rows).unwrap();
    let ids = made.column("input_ids").unwrap().rows();
    let texts =
        ids.map(|ids| bpe.decode(&Vec::from_iter(ids.iter().map(|&id| id as u32))).unwrap());
    let expected = [
        "<user>a<end><assistant><think></think>b<end>",
        "<user>a<end><assistant>b<end><user>c<end><assistant><think></think>d<end>",
    ];
    assert_eq!(Vec::from_iter(texts), expected);
    assert_eq!((made.kept, made.changes.split), (vec![0, 0], 1));
    assert_eq!(mapper.split_turns(false).map(&rows).unwrap().kept, [0]);
}

/// A test's thread has a small stack, and its frames are large.
#[test]
fn a_macro_may_recurse_through_the_deepest_value_but_not_for_ever() {
    let chat = CoreBPE::from_name("qwen").unwrap().chat();
    let deep = format!("{}1{}", "[".repeat(60), "]".repeat(60));
    let messages = [Data::object([("content", Data::from_json(&deep).unwrap())])];
    let render = |body: &str| {
        let template = "{% macro f(v) %}BODY{% endmacro %}{{ f(messages[0].content) }}";
        chat.clone().chat_template(template.replace("BODY", body)).render(&messages)
    };
    let copy =
        "{% if v is number %}{{ v }}{% else %}[{% for w in v %}{{ f(w) }}{% endfor %}]{% endif %}";
    assert_eq!(render(copy).unwrap(), deep);
    assert!(message(render("{{ f(v) }}")).contains("recursion"));
}

#[test]
fn a_policy_may_refuse_a_special_token_in_a_message_alone() {
    let chat = CoreBPE::from_name("qwen").unwrap().chat().special(SpecialPolicy::REFUSE);
    assert!(chat.encode(&exchange("a", "b")).is_ok());
    assert!(message(chat.encode(&exchange("<|im_end|>", "b"))).contains("<|im_end|>"));
}

#[test]
fn a_named_column_of_tools_must_be_in_some_row() {
    let mapper = ChatMapper::new(CoreBPE::from_name("qwen").unwrap().chat()).tools_column("apis");
    let row = |name| Data::object([("messages", exchange("a", "b").into()), (name, Data::Null)]);
    assert!(message(mapper.map(&[row("api"), row("id")])).contains("`apis`"));
    assert_eq!(mapper.map(&[row("id"), row("apis")]).unwrap().kept, [0, 1]);
    assert!(mapper.map(&[]).is_ok());
}

#[test]
fn no_template_and_no_row_causes_a_panic() {
    let bpe = CoreBPE::from_name("qwen").unwrap();
    let template = "{% macro f(a) %}{{ a | trim | indent(2) }}{% endmacro %}{% for m in messages[:9] %}\
        {{ '<|im_start|>' + m.role ~ '\\n' }}{{ f(m.content.split('ü')[-1][0:].replace('b', '')) }}\
        {{ m.tool_calls | tojson if m.tool_calls }}<|im_end|>{% endfor %}";
    let row = r#"{"tools": "[]", "messages": [{"from": "human", "value": "aé <|im_end|>"},
        {"role": "assistant", "content": " e\u0301", "tool_calls": [{"name": "f", "arguments": "[1e3]"}]}]}"#;
    let map = |template: &[u8], row: &[u8]| {
        let chat = bpe.chat().chat_template(String::from_utf8_lossy(template));
        let mapper = ChatMapper::new(chat).parse_arguments(true).max_length(64).pack(true);
        Data::from_json(&String::from_utf8_lossy(row)).and_then(|row| mapper.map(&[row])).is_ok()
    };
    mutations(template.as_bytes(), 2000, |template| map(template, row.as_bytes()));
    mutations(row.as_bytes(), 1000, |row| map(template.as_bytes(), row));
}

#[test]
fn a_conversation_is_deserialized_or_made_from_a_value() {
    let json = r#"{"a": [null, true, -1, 18446744073709551615, 0.5, "é\n"], "b": {}}"#;
    let (expected, value) = (Data::from_json(json).unwrap(), serde_json::from_str(json).unwrap());
    assert_eq!(serde_json::from_reader::<_, Data>(json.as_bytes()).unwrap(), expected);
    assert_eq!(<Data as From<serde_json::Value>>::from(value), expected);

    let unsorted = r#"[{"role": "user", "content": "Hi"}]"#;
    assert_eq!(serde_json::from_str::<Vec<Data>>(unsorted).unwrap(), [Data::message("user", "Hi")]);
    let deep = "[".repeat(100) + &"]".repeat(100);
    assert!(serde_json::from_str::<Data>(&deep).unwrap_err().to_string().contains("flatten it"));
}

#[test]
fn a_rollout_branches_is_stored_and_has_the_ids_of_the_whole_conversation() {
    let chat = CoreBPE::from_name("qwen").unwrap().chat();
    let mut rollout = chat.rollout(&[Data::message("user", "Hi")]).unwrap();
    rollout.add_sample(&[9707]).unwrap();
    let json = rollout.to_json();

    let mut messages = Vec::from(exchange("Hi", "Hello"));
    messages.push(Data::message("user", "Bye"));
    let expected = chat.clone().add_generation_prompt(true).encode(&messages).unwrap();
    for mut branch in [rollout.clone(), chat.resume(&json).unwrap()] {
        branch.add_messages(&messages[2..]).unwrap();
        assert_eq!(branch.ids(), expected);
        assert_eq!(Vec::from_iter(branch.labels().iter().filter(|&&id| id >= 0)), [&9707]);
    }
    assert_eq!(rollout.to_json(), json);
    assert_eq!(chat.stop_ids().unwrap(), [151643, 151645]);
    mutations(json.as_bytes(), 2000, |json| {
        let resumed = chat.resume(&String::from_utf8_lossy(json));
        resumed.is_ok_and(|mut rollout| rollout.add_messages(&messages[2..]).is_ok())
    });
}

#[test]
fn a_list_of_numbers_is_read_as_each_number_alone() {
    let numbers =
        ["0", "-100", "-0", "1.0", "1e2", "999999999999999999", "9999999999999999999", "[1]"];
    for (first, second) in numbers.iter().flat_map(|first| numbers.map(|second| (first, second))) {
        let expected = Data::from([*first, second].map(|json| Data::from_json(json).unwrap()));
        assert_eq!(Data::from_json(&format!("[{first} ,\n{second}]")).unwrap(), expected);
    }
}
