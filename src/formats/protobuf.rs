//! Walks the fields of a protobuf message. SentencePiece needs only a dozen of them, which is too
//! few for a code generator.

/// A field's value, by its wire type. Each accessor returns `None` for another type.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Number(u64),
    Fixed(&'a [u8]),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    pub fn number(self) -> Option<u64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn flag(self) -> Option<bool> {
        self.number().map(|number| number != 0)
    }

    pub fn float(self) -> Option<f32> {
        if let Self::Fixed(bytes) = self {
            bytes.try_into().ok().map(f32::from_le_bytes)
        } else {
            None
        }
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }
}

/// Calls `visit` with the number and value of each field. Returns `None` if the message is damaged,
/// or if `visit` does.
pub(super) fn for_each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Value<'a>) -> Option<()>,
) -> Option<()> {
    while !message.is_empty() {
        let key = varint(&mut message)?;
        let value = match key & 7 {
            0 => Value::Number(varint(&mut message)?),
            1 => Value::Fixed(message.split_off(..8)?),
            2 => {
                let len = varint(&mut message)?.try_into().ok()?;
                Value::Bytes(message.split_off(..len)?)
            }
            5 => Value::Fixed(message.split_off(..4)?),
            _ => return None,
        };
        visit(key >> 3, value)?;
    }
    Some(())
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
