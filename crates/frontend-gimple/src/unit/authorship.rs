//! Who wrote a loop: the user, in which procedure and under which directive, or gfortran for itself.

use itertools::Itertools;

use super::{Lister, Written};
use crate::fortran::Source;
use crate::gimple::{BlockId, Code, Location, Ty};
use crate::names;

impl Lister<'_, '_> {
    /// Whether a variable of gfortran's counts a loop, as in an array constructor.
    pub(super) fn is_implied(&self, header: BlockId) -> bool {
        let mut phis = self.flow.function.blocks[header].phis.iter().map(|phi| phi.result);
        phis.any(|name| self.flow.induction(name).is_some() && self.flow.variable(name).is_none())
    }

    /// gcc gives no place to the loops that OpenMP shares out. This is the DO statement of such a one, which has one of
    /// its variables, and its directive.
    pub(super) fn shared_out(
        &self,
        header: BlockId,
        (nth, inside): Written,
    ) -> Option<(Written, String, String)> {
        let source = self.unit.sources[nth].1.as_ref()?;
        let phis = &self.flow.function.blocks[header].phis;
        // Under `collapse` none of them steps evenly.
        let variables = phis.iter().filter_map(|phi| Some((phi.result, self.flow.variable(phi.result)?)));
        let variables = variables.max_set_by_key(|(name, _)| self.flow.induction(*name).is_some());
        let is_stepped = |counter: &&str| variables.iter().any(|(_, own)| own == counter);
        (0..=inside.ok()?).rev().find_map(|own| {
            let (directive, counter) = (source.openmp_on(own)?, source.counter(own).filter(is_stepped)?);
            Some(((nth, Ok(own)), counter.into(), directive.into()))
        })
    }

    /// Whether a loop without a counter of the user's only serves a statement that is not about arrays.
    pub(super) fn is_generated(&self, header: BlockId, (nth, statement): Written) -> bool {
        let Some(source) = &self.unit.sources[nth].1 else { return false };
        let Ok(statement) = statement else { return true };
        let function = self.flow.function;
        let inside =
            self.flow.loops[&header].blocks.iter().flat_map(|&block| &function.blocks[block].statements);
        // It only finds the size of a temporary.
        if source.begins_with(statement, "forall(") && inside.clone().all(|own| own.stores().is_none()) {
            return true;
        }
        let computes = inside.clone().any(|own| {
            matches!(own.code, Code::Operation(_))
                && own.defines().is_some_and(|name| matches!(function.names[name].ty, Ty::Real(_)))
        });
        let serves = ["call", "deallocate", "return", "subroutine", "function", "contains", "end"];
        let is_loop_end = source.keyword(statement, &["end do", "end where", "end forall"]).is_some();
        !computes
            && !is_loop_end
            && source.keyword(statement, &serves).or(source.input_output(statement)).is_some()
    }

    /// The procedure that a statement was written in.
    pub(super) fn procedure(&self, at: Option<Location>) -> String {
        let function = self.flow.function;
        let name =
            match at.map(|at| &function.strings[at.procedure]).filter(|name| !name.contains("._omp_fn.")) {
                Some(name) => name.split('.').next().unwrap_or(name),
                None => names::of_symbol(&function.symbol),
            };
        let program = self.unit.sources[0].1.as_ref().and_then(Source::program);
        if name.starts_with("MAIN_") { program.unwrap_or("main") } else { name }.into()
    }
}
