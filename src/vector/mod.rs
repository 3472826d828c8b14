//! In-memory values: nullable typed columns, and the kernels that parse, compare, hash and buffer them.

mod builder;
mod column;
mod decimal;
pub mod hash_table;
pub mod row_encoding;
mod selection;
pub mod sort_key;
pub mod string;
#[cfg(test)]
pub mod testing;
pub mod value;

pub use builder::{ColumnBuilder, StringBuilder};
pub use column::{Column, ColumnValues, NullMask, PhysicalType, StringContentGuarantee};
pub use decimal::{DecimalMultisets, DecimalVector, NOT_U32, Rounding, write_double};
pub use selection::{
    BATCH_BYTES, BATCH_ROWS, PREFETCH_ROWS, exceeds_l1_cache, prefetch_selected_item, prefetch_spare_capacity,
    select_rows, take,
};
