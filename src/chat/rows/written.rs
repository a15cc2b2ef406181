//! Reads rows that have their ids and labels already, as a mapper or a job wrote them.

#![cfg_attr(not(feature = "cli"), allow(dead_code))]

use super::columns::{RowKind, VERDICT};
use crate::chat::data::Data;
use crate::chat::labels::{IGNORED, Labelled};
use crate::error::{Result, refused};

const LENGTHS: &str = "seq_lengths";

/// One row that was written.
pub(crate) struct Written {
    pub kind: RowKind,
    /// Both sides of a pair, or each conversation of a packed row.
    pub sequences: Vec<Labelled>,
    pub verdict: Option<bool>,
}

/// The names of the ids and the labels of each side, if a row has them all.
fn sides(has: impl Fn(&str) -> bool) -> Result<&'static [&'static str]> {
    let mut kinds =
        [RowKind::Pair, RowKind::Plain].map(|kind| kind.column_names(false)).into_iter();
    kinds.find(|names| names.iter().all(|name| has(name))).ok_or_else(|| {
        refused(
            "`input_ids` or `labels` is missing; give rows that were made for training on chats",
        )
    })
}

/// Those of a table's columns that are read.
pub(crate) fn columns_read<'a>(names: &[&'a str]) -> Result<Vec<&'a str>> {
    let sides = sides(|name| names.contains(&name))?;
    let masks = Vec::from_iter(sides.iter().step_by(2).map(|ids| mask_of(ids)));
    let is_read =
        |name: &&str| [LENGTHS, VERDICT].contains(name) || masks.iter().any(|mask| mask == name);
    Ok(sides.iter().copied().chain(names.iter().copied().filter(is_read)).collect())
}

fn mask_of(ids_name: &str) -> String {
    ids_name.replace("input_ids", "attention_mask")
}

pub(crate) fn read(row: &Data<'_>) -> Result<Written> {
    let names = sides(|name| row.get(name).is_some())?.as_chunks().0.iter();
    let sequences =
        names.map(|&[ids, labels]| side(row, ids, labels)).collect::<Result<Vec<_>>>()?;
    let verdict =
        if let Some(&Data::Bool(is_good)) = row.get(VERDICT) { Some(is_good) } else { None };
    Ok(match &sequences[..] {
        [packed] if row.get(LENGTHS).is_some() => {
            let sequences = unpacked(packed, &numbers(row, LENGTHS)?)?;
            Written { kind: RowKind::Packed, sequences, verdict: None }
        }
        [_] if verdict.is_some() => Written { kind: RowKind::Judged, sequences, verdict },
        [_] => Written { kind: RowKind::Plain, sequences, verdict },
        _ => Written { kind: RowKind::Pair, sequences, verdict: None },
    })
}

fn numbers<T: TryFrom<i128>>(row: &Data<'_>, name: &str) -> Result<Vec<T>> {
    let number = |item: &Data<'_>| match *item {
        Data::Integer(number) => T::try_from(number).ok(),
        _ => None,
    };
    let numbers = match row.get(name) {
        Some(Data::List(items)) => items.iter().map(number).collect(),
        _ => None,
    };
    numbers.ok_or_else(|| {
        refused(format!("`{name}` is not a list of valid numbers; make the row again"))
    })
}

fn side(row: &Data<'_>, ids_name: &str, labels_name: &str) -> Result<Labelled> {
    let (ids, labels) = (numbers::<u32>(row, ids_name)?, numbers::<i32>(row, labels_name)?);
    let fits = |(&id, &label): (&u32, &i32)| label == IGNORED || label as u32 == id;
    if ids.len() != labels.len() || !ids.iter().zip(&labels).all(fits) {
        return Err(refused(format!(
            "`{labels_name}` does not match `{ids_name}`; give each token its own id or -100, and do \
             not shift them"
        )));
    }
    let padded = Labelled { ids, labels, voices: Vec::new() };
    let mask_name = mask_of(ids_name);
    match row.get(&mask_name) {
        None => Ok(padded),
        Some(Data::List(mask)) if mask.len() == padded.ids.len() => unpadded(&padded, mask)
            .ok_or_else(|| {
                refused(format!(
                    "`{labels_name}` trains on padding; make it -100 where `{mask_name}` is 0"
                ))
            }),
        Some(_) => {
            Err(refused(format!("`{mask_name}` does not match `{ids_name}`; make the row again")))
        }
    }
}

/// The tokens that `mask` attends to, unless another has a label.
fn unpadded(padded: &Labelled, mask: &[Data<'_>]) -> Option<Labelled> {
    let mut attended = Labelled::default();
    for ((&id, &label), attends) in padded.ids.iter().zip(&padded.labels).zip(mask) {
        if !matches!(attends, Data::Integer(0) | Data::Bool(false)) {
            attended.ids.push(id);
            attended.labels.push(label);
        } else if label != IGNORED {
            return None;
        }
    }
    Some(attended)
}

fn unpacked(packed: &Labelled, lengths: &[u32]) -> Result<Vec<Labelled>> {
    if lengths.iter().map(|&len| u64::from(len)).sum::<u64>() != packed.ids.len() as u64 {
        return Err(refused(format!("`{LENGTHS}` does not add up to the row; pack it again")));
    }
    let mut end = 0;
    let sequence = |&len: &u32| {
        let part = end..end + len as usize;
        end = part.end;
        let (ids, labels) = (packed.ids[part.clone()].into(), packed.labels[part].into());
        Labelled { ids, labels, voices: Vec::new() }
    };
    Ok(lengths.iter().map(sequence).collect())
}
