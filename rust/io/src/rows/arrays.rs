//! Makes Arrow arrays of vectors, without a copy.

use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer};
pub use arrow_data::ArrayData;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, DataType};
use epiarbor_core::{Error, Result};

/// Numbers, of which those that pass `is_missing` are null.
pub fn numbers<T: ArrowNativeType>(
    kind: DataType,
    values: Vec<T>,
    is_missing: impl Fn(T) -> bool,
) -> Result<ArrayData> {
    let has_missing = values.iter().fold(false, |any, &value| any | is_missing(value));
    let valid = has_missing.then(|| bits(values.len(), |row| !is_missing(values[row])));
    let array = ArrayData::builder(kind).len(values.len()).null_bit_buffer(valid);
    array.add_buffer(Buffer::from_vec(values)).build().map_err(invalid)
}

/// Texts that stand one after another in `bytes`. Empty ones are null.
pub fn texts(lengths: &[u32], bytes: Vec<u8>) -> Result<ArrayData> {
    let mut end = 0;
    let ends = lengths.iter().map(|&length| {
        end += i64::from(length);
        end
    });
    let offsets: Vec<i64> = [0].into_iter().chain(ends).collect();
    ArrayData::builder(DataType::LargeUtf8)
        .len(lengths.len())
        .null_bit_buffer(Some(bits(lengths.len(), |row| lengths[row] > 0)))
        .buffers(vec![Buffer::from_vec(offsets), Buffer::from_vec(bytes)])
        .build()
        .map_err(invalid)
}

/// An array as Arrow's C interface hands it over.
pub fn exported(array: &ArrayData) -> Result<(FFI_ArrowSchema, FFI_ArrowArray)> {
    Ok((array.data_type().try_into().map_err(invalid)?, FFI_ArrowArray::new(array)))
}

fn bits(length: usize, is_set: impl FnMut(usize) -> bool) -> Buffer {
    BooleanBuffer::collect_bool(length, is_set).into_inner()
}

fn invalid(cause: ArrowError) -> Error {
    Error::Invalid(cause.to_string())
}
