//! Reads the schemas of a job's first inputs, which decide the types of the kept fields.

use arrow_schema::Schema;

use super::rows::batches_of;
use super::select::TableColumn;
use crate::corpus::inputs::Input;
use crate::corpus::inputs::open::OpenInput;
use crate::corpus::read::block::InputPart;
use crate::corpus::setup::Setup;
use crate::corpus::source::Source;
use crate::error::Result;

/// If a column has only nulls in the first input, up to this many inputs are searched for its type.
const SEARCHED_INPUTS: usize = 64;

/// Reads the types of the kept fields in each input, lazily. It stops at the first that is not a table.
pub(crate) fn leading_schemas(setup: &Setup) -> impl Iterator<Item = Result<Schema>> {
    let found = setup.inputs.iter().take(SEARCHED_INPUTS).map(|input| {
        let file = input.open()?;
        let found = look(setup, input, &file);
        file.check(input).map(|()| found)
    });
    let tables = found.take_while(|found| !matches!(found, Ok(InputKind::OtherFormat)));
    tables.filter_map(|found| match found {
        Ok(InputKind::Schema(schema)) => Some(Ok(schema)),
        Ok(_) => None,
        Err(failure) => Some(Err(failure)),
    })
}

enum InputKind {
    Schema(Schema),
    OtherFormat,
    /// The file is damaged. It is ignored here, and the job reports it when it reads the file.
    Damage,
}

fn look(setup: &Setup, input: &Input, file: &OpenInput) -> InputKind {
    match Source::open(input, Some(file), &setup.options, &Default::default()) {
        Ok(source) if !source.shape.is_table() => InputKind::OtherFormat,
        Ok(source) => {
            kept_in(source, file, &setup.options.keep).map_or(InputKind::Damage, InputKind::Schema)
        }
        Err(_) => InputKind::Damage,
    }
}

fn kept_in(source: Source, file: &OpenInput, keep: &[String]) -> Result<Schema, String> {
    let mut batches = batches_of(source, Some(file), &InputPart::default())?;
    batches.choose(keep, keep)?;
    let table = TableColumn::of_schema(batches.schema())?;
    Ok(Schema::new(Vec::from_iter(keep.iter().filter_map(|name| Some(table.named(name)?.about)))))
}
