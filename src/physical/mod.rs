//! The physical plan: the operators that a process runs, and the exchanges between processes.
//!
//! `create_job_graph` turns an optimized logical query into jobs. `split_plan` then selects the part of a job's plan that
//! one task runs, and applies the rules in `rewrite` to it.

mod exchange;
mod job_graph;
mod operators;
mod planner;
mod rewrite;
mod split;

pub use exchange::{Exchange, ExchangeEncoding, Partitioning, TextShuffleFormat};
pub use job_graph::{Job, JobGraph, JobInput};
pub use operators::*;
pub use planner::create_job_graph;
pub use split::{TaskPhase, split_plan};

use crate::expr::{ColumnRef, PhysicalExpr};
use crate::formats::shuffle::ShuffleEncoding;
use crate::formats::tally::TallySignature;
use crate::formats::{BatchEncoder, ColumnSource};
use crate::functions::flags::records::build_shuffle_signature_check;

/// An operator chain, and the expressions that are written for each of its rows.
#[derive(Clone)]
pub struct PhysicalPlan {
    pub chain: OperatorChain,
    pub output: Vec<PhysicalExpr>,
    pub format: BatchEncoder,
}

/// A scan, and the operators that its rows pass through in order.
#[derive(Clone)]
pub struct OperatorChain {
    pub scan: PhysicalScan,
    pub operators: Vec<PhysicalOperator>,
    /// The rows to keep, in input order. Only a chain of filters and projections that one process runs has a limit.
    pub limit: Option<std::ops::Range<usize>>,
}

/// Reads the columns in use from one input.
#[derive(Clone)]
pub struct PhysicalScan {
    /// Index among the job's inputs.
    pub input: usize,
    pub columns: Vec<(ColumnRef, ColumnSource)>,
    pub encoding: ScanEncoding,
}

/// The encoding of a scan's input.
#[derive(Clone)]
pub enum ScanEncoding {
    /// A user's file or stdin.
    File {
        /// Whether adjacent fields already have the output's encoding.
        is_tab_separated: bool,
    },
    /// The lines of a text exchange, which any mapper may have written.
    TextExchange {
        /// The signature of the tallies that may occur among the rows.
        signature: Option<TallySignature>,
        /// The key is the first field.
        order: KeyOrder,
    },
    /// The typed rows of an exchange or of an earlier job.
    TypedRows {
        /// The leading columns that form the key.
        keys: Vec<ColumnRef>,
        order: KeyOrder,
    },
}

/// How a shuffle has arranged a task's input by the exchange's key.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyOrder {
    Unordered,
    /// Lines, sorted by the bytes of the key.
    Sorted,
    /// Shuffle blocks. Each split of the input is a hash partition, so it has all the rows of its keys.
    Partitioned,
}

impl PhysicalScan {
    pub fn add_column(&mut self, source: ColumnSource) -> ColumnRef {
        let column = ColumnRef::new(source.physical_type());
        self.columns.push((column, source));
        column
    }
}

impl OperatorChain {
    pub fn new(input: usize, origin: ScanEncoding) -> Self {
        Self { scan: PhysicalScan { input, columns: Vec::new(), encoding: origin }, operators: Vec::new(), limit: None }
    }

    /// Scans typed rows of `column_count` columns, and checks each row's signature. `columns` has the index of each
    /// column to read.
    fn from_typed_rows(
        input: usize,
        encoding: &ShuffleEncoding,
        columns: &[(usize, ColumnRef)],
        column_count: usize,
    ) -> Self {
        let mut chain = Self::new(input, ScanEncoding::TypedRows { keys: Vec::new(), order: KeyOrder::Unordered });
        let checked = [encoding.get_field_index(column_count), 0]
            .map(|field| chain.scan.add_column(ColumnSource::Field(field)).into());
        let typed =
            columns.iter().map(|&(index, column)| (column, ColumnSource::Typed(encoding.get_field_index(index))));
        chain.scan.columns.extend(typed);
        chain.operators.push(PhysicalOperator::Filter(PhysicalExpr::new_call(
            build_shuffle_signature_check(encoding.signature.clone()),
            checked,
        )));
        chain
    }

    /// Returns a column with the value of `expr`, and appends a projection unless `expr` is a column.
    fn project_expr(&mut self, expr: PhysicalExpr) -> ColumnRef {
        if let PhysicalExpr::Column(column) = expr {
            return column;
        }
        let column = ColumnRef::new(expr.physical_type());
        self.push_projection(column, expr);
        column
    }

    fn push_projection(&mut self, column: ColumnRef, expr: PhysicalExpr) {
        match self.operators.last_mut() {
            Some(PhysicalOperator::Project(columns)) => columns.push((column, expr)),
            _ => self.operators.push(PhysicalOperator::Project(vec![(column, expr)])),
        }
    }
}
