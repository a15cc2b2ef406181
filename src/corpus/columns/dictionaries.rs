//! Shrinks a column's dictionaries to the values that its rows use.
//!
//! Every batch of a file shares one dictionary, which may have millions of values. Measuring or writing
//! all of it for each batch would take quadratic time.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, make_array};
use arrow_schema::{ArrowError, DataType};
use rustc_hash::FxHashMap;

use super::conform::children;

/// The time that this takes depends only on the number of rows.
pub(super) fn shrunk(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    if let Some(dictionary) = column.as_dictionary_opt::<Int32Type>() {
        let (mut new_keys, mut used) = (FxHashMap::default(), Vec::new());
        let mut new_key = |key| {
            *new_keys.entry(key).or_insert_with(|| {
                used.push(key);
                used.len() as i32 - 1
            })
        };
        let keys = Int32Array::from_iter(dictionary.keys().iter().map(|key| key.map(&mut new_key)));
        let values = arrow_select::take::take(dictionary.values(), &Int32Array::from(used), None)?;
        return Ok(Arc::new(DictionaryArray::try_new(keys, values)?));
    }
    if !has_dictionary(column.data_type()) {
        return Ok(column.clone());
    }
    let data = column.to_data();
    let inner =
        data.child_data().iter().map(|child| Ok(shrunk(&make_array(child.clone()))?.to_data()));
    let inner = inner.collect::<Result<_, ArrowError>>()?;
    data.into_builder().child_data(inner).build().map(make_array)
}

fn has_dictionary(kind: &DataType) -> bool {
    matches!(kind, DataType::Dictionary(..))
        || children(kind).iter().any(|child| has_dictionary(child.data_type()))
}
