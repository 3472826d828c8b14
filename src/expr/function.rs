//! Scalar functions, and the builder that declares each of them.

use super::{BatchDiagnostics, Expr, KernelContext, Literal, ScalarOperator};
use crate::error::message::usage;
use crate::types::DataType;
use crate::vector::string::ScratchArena;
use crate::vector::{Column, ColumnValues, NullMask};
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A function that is specialised for its argument types and options.
pub struct ScalarFunction {
    /// The name, followed by any options in brackets.
    label: String,
    /// Distinguishes the functions whose behaviour `label` and the arguments do not determine.
    instance_id: Option<NonZeroU32>,
    operator: Option<ScalarOperator>,
    return_type: DataType,
    properties: FunctionProperties,
    kernel: Box<dyn Kernel>,
}

/// The relative cost of evaluating a function for one row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EvaluationCost {
    /// The function usually returns its argument's values without copying them.
    Low,
    #[default]
    Normal,
    /// The function searches each string for a pattern.
    High,
}

#[derive(Default)]
struct FunctionProperties {
    /// The constant arguments that were captured at bind time, by index. They are not passed to the kernel.
    captured: BTreeMap<usize, Literal>,
    handles_nulls: bool,
    can_fail: bool,
    cost: EvaluationCost,
    needs_next_argument: Option<fn(&[Column], usize) -> bool>,
}

trait Kernel: Send + Sync {
    fn evaluate_batch<'a>(&'a self, arguments: Vec<Column<'a>>, context: &mut KernelContext<'a>) -> ColumnValues<'a>;
}

/// `state` is separate from `closure`, because a closure cannot return a reference to a value that it captures.
struct ClosureKernel<State, Closure> {
    state: State,
    closure: Closure,
}

impl<State: Send + Sync, Closure> Kernel for ClosureKernel<State, Closure>
where
    Closure: for<'a> Fn(&'a State, Vec<Column<'a>>, &mut KernelContext<'a>) -> ColumnValues<'a> + Send + Sync,
{
    fn evaluate_batch<'a>(&'a self, arguments: Vec<Column<'a>>, context: &mut KernelContext<'a>) -> ColumnValues<'a> {
        (self.closure)(&self.state, arguments, context)
    }
}

/// Declares a scalar function. By default the function cannot fail, and returns NULL if any argument is NULL.
pub struct FunctionBuilder<Arguments = ()> {
    pub name: Arc<str>,
    pub operator: Option<ScalarOperator>,
    pub arguments: Arguments,
    options: Vec<String>,
    properties: FunctionProperties,
}

/// Declares a function for known arguments, and builds its call.
pub type CallBuilder = FunctionBuilder<Vec<Expr>>;

impl<Arguments> FunctionBuilder<Arguments> {
    fn from_parts(name: &str, arguments: Arguments) -> Self {
        let operator = ScalarOperator::from_symbol(name);
        Self { name: name.into(), operator, arguments, options: Vec::new(), properties: FunctionProperties::default() }
    }

    /// Records a value that the kernel depends on. Calls with equal names, options and arguments are deduplicated.
    pub fn with_option(mut self, option: impl fmt::Debug) -> Self {
        self.options.push(format!("{option:?}"));
        self
    }

    /// Disables NULL propagation: the result's mask starts empty.
    pub fn with_null_handling(mut self) -> Self {
        self.properties.handles_nulls = true;
        self
    }

    pub fn with_errors_if(mut self, can_fail: bool) -> Self {
        self.properties.can_fail = can_fail;
        self
    }

    /// See `ScalarFunction::reports_diagnostics`.
    pub fn with_errors(self) -> Self {
        self.with_errors_if(true)
    }

    pub fn with_cost(mut self, cost: EvaluationCost) -> Self {
        self.properties.cost = cost;
        self
    }

    /// See `ScalarFunction::needs_next_argument`.
    pub fn with_short_circuit(mut self, needs_next: fn(&[Column], usize) -> bool) -> Self {
        self.properties.needs_next_argument = Some(needs_next);
        self.with_null_handling()
    }

    pub fn build(
        self,
        return_type: DataType,
        kernel: impl for<'a> Fn(Vec<Column<'a>>, &mut KernelContext<'a>) -> ColumnValues<'a> + Send + Sync + 'static,
    ) -> ScalarFunction {
        let function = self.build_with_state(return_type, (), move |(), arguments, context| kernel(arguments, context));
        ScalarFunction { instance_id: None, ..function }
    }

    /// Builds a function whose kernel borrows `state`. Its calls are never equal to those of another instance.
    pub fn build_with_state<State: Send + Sync + 'static>(
        self,
        return_type: DataType,
        state: State,
        kernel: impl for<'a> Fn(&'a State, Vec<Column<'a>>, &mut KernelContext<'a>) -> ColumnValues<'a>
        + Send
        + Sync
        + 'static,
    ) -> ScalarFunction {
        static NEXT_INSTANCE_ID: AtomicU32 = AtomicU32::new(1);
        let options = if self.options.is_empty() { String::new() } else { format!("[{}]", self.options.join(", ")) };
        ScalarFunction {
            label: format!("{}{options}", self.name),
            instance_id: NonZeroU32::new(NEXT_INSTANCE_ID.fetch_add(1, Relaxed)),
            operator: self.operator,
            return_type,
            properties: self.properties,
            kernel: Box::new(ClosureKernel { state, closure: kernel }),
        }
    }
}

impl CallBuilder {
    pub fn new(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::from_parts(name, arguments.into_iter().collect())
    }

    pub fn get_argument_type(&self, index: usize) -> DataType {
        self.arguments[index].data_type()
    }

    /// Captures argument `index` and returns its bytes, if it is a non-NULL constant.
    pub fn capture_constant(&mut self, index: usize) -> Option<Vec<u8>> {
        let argument = self.arguments.get(index)?;
        let bytes = argument.as_constant_bytes()?.to_vec();
        self.properties.captured.insert(index, argument.as_literal()?.clone());
        Some(bytes)
    }

    /// Captures argument `index`, which must be a non-NULL constant. An omitted argument is the empty string.
    pub fn require_constant(&mut self, index: usize) -> Result<String> {
        match self.capture_constant(index) {
            Some(bytes) => Ok(String::from_utf8_lossy(&bytes).into()),
            None if index >= self.arguments.len() => Ok(String::new()),
            None => Err(usage!("argument {} of {} must be a constant other than NULL", index + 1, self.name)),
        }
    }

    /// Builds the function and its call, which is folded if its arguments are constants.
    pub fn build_expr(
        mut self,
        return_type: DataType,
        kernel: impl for<'a> Fn(Vec<Column<'a>>, &mut KernelContext<'a>) -> ColumnValues<'a> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let arguments = std::mem::take(&mut self.arguments);
        Expr::new_call(Arc::new(self.build(return_type, kernel)), arguments, return_type)
    }
}

impl ScalarFunction {
    pub fn builder(name: &str) -> FunctionBuilder {
        FunctionBuilder::from_parts(name, ())
    }

    pub fn operator(&self) -> Option<ScalarOperator> {
        self.operator
    }

    pub fn return_type(&self) -> DataType {
        self.return_type
    }

    pub fn cost(&self) -> EvaluationCost {
        self.properties.cost
    }

    /// Whether the function can report a row error or increment a counter.
    pub fn reports_diagnostics(&self) -> bool {
        self.properties.can_fail
    }

    /// Whether the result for `row` depends on the argument after `previous`. If not, its row errors are discarded.
    pub fn needs_next_argument(&self, previous: &[Column], row: usize) -> bool {
        self.properties.needs_next_argument.is_none_or(|needs_next| needs_next(previous, row))
    }

    /// Whether `needs_next_argument` can be false.
    pub fn short_circuits(&self) -> bool {
        self.properties.needs_next_argument.is_some()
    }

    /// Returns the arguments that are not captured.
    pub fn select_runtime_arguments<'a>(&self, arguments: &'a [Expr]) -> impl Iterator<Item = &'a Expr> {
        let is_passed = |(index, _): &(usize, _)| !self.properties.captured.contains_key(index);
        arguments.iter().enumerate().filter(is_passed).map(|(_, argument)| argument)
    }

    /// Evaluates the function for a whole batch.
    pub fn invoke_batch<'a>(
        &'a self,
        arguments: Vec<Column<'a>>,
        scratch: &'a ScratchArena,
        diagnostics: &mut BatchDiagnostics,
    ) -> Column<'a> {
        let propagated = arguments.iter().filter(|_| !self.properties.handles_nulls);
        let mut context = KernelContext {
            scratch,
            row_count: arguments.first().map_or(1, Column::len),
            nulls: NullMask::union_all(propagated.map(|column| &column.nulls)),
            diagnostics: std::mem::take(diagnostics),
            can_fail: self.properties.can_fail,
            clears_null_rows: true,
        };
        let values = self.kernel.evaluate_batch(arguments, &mut context);
        *diagnostics = context.diagnostics;
        let nulls = context.nulls;
        if context.clears_null_rows { Column::with_nulls(values, nulls) } else { Column { values, nulls } }
    }

    /// Formats a call, with the captured constants at their positions among `runtime_arguments`.
    pub(super) fn format_call<T: fmt::Display>(
        &self,
        runtime_arguments: impl IntoIterator<Item = T>,
        formatter: &mut fmt::Formatter,
    ) -> fmt::Result {
        let mut arguments = Vec::from_iter(runtime_arguments.into_iter().map(|argument| argument.to_string()));
        for (&index, constant) in &self.properties.captured {
            arguments.insert(index, constant.to_string());
        }
        write!(formatter, "{self}({})", arguments.join(", "))
    }

    /// Functions with equal keys return equal results for equal arguments.
    pub(super) fn to_equality_key(&self) -> (&str, Option<NonZeroU32>) {
        (&self.label, self.instance_id)
    }
}

impl fmt::Display for ScalarFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::PhysicalExpr;

    fn build_identity(builder: FunctionBuilder) -> ScalarFunction {
        builder.build(DataType::Varchar, |mut arguments, _| arguments.remove(0).values)
    }

    #[test]
    fn display_shows_options_and_captured_constants() {
        let (column, value) = Expr::new_column(DataType::Varchar);
        let arguments = [Expr::from_string("x\t", DataType::Varchar), value, Expr::from_integer(-3)];
        let mut call = CallBuilder::new("f", arguments).with_option(1..2);
        assert_eq!(call.require_constant(0).unwrap(), "x\t");
        let expr = call.build_expr(DataType::Boolean, |_, context| context.build_boolean_column(|_| true)).unwrap();
        let expected = format!(r"f[1..2]('x\t', {column}, -3)");
        assert_eq!(format!("{expr:?}"), format!("{expected}: BOOLEAN"));
        assert_eq!(PhysicalExpr::from(&expr).to_string(), expected);
    }

    #[test]
    fn equality_depends_on_options_and_state() {
        let (_, value) = Expr::new_column(DataType::Varchar);
        let call_with_option = |option| {
            value.clone().apply_unary_function(build_identity(ScalarFunction::builder("f").with_option(option)))
        };
        assert_eq!(call_with_option(1), call_with_option(1));
        assert_ne!(call_with_option(1), call_with_option(2));
        let call_with_state = |state: u8| {
            let builder = ScalarFunction::builder("f");
            value.clone().apply_unary_function(builder.build_with_state(
                DataType::Varchar,
                state,
                |_, mut arguments, _| arguments.remove(0).values,
            ))
        };
        assert_ne!(call_with_state(1), call_with_state(2));
    }

    #[test]
    fn failing_row_is_reported_only_if_declared_and_not_null() {
        for (can_fail, expected) in [(true, vec![1]), (false, vec![])] {
            let function =
                ScalarFunction::builder("f").with_errors_if(can_fail).build(DataType::Decimal, |_, context| {
                    context.try_build_integers(|row| (row == 2).then_some(7), |_| "invalid".into())
                });
            let argument = Column {
                values: ColumnValues::Boolean(vec![false; 3]),
                nulls: NullMask::from_flags([true, false, false]),
            };
            let (scratch, mut diagnostics) = (ScratchArena::default(), BatchDiagnostics::default());
            let result = function.invoke_batch(vec![argument], &scratch, &mut diagnostics);
            assert_eq!(result.nulls.to_flags(3), [true, true, false]);
            assert_eq!(Vec::from_iter(diagnostics.errors.iter().map(|(row, _)| *row)), expected);
        }
    }
}
