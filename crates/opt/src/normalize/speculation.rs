//! Load speculation: loads an element whichever way a branch goes, if it is known to exist and a masked load is
//! costly. Small integers can then be loaded whole, and a cell's earlier neighbours pass from lane to lane.
//! ```text
//! x = c ? a[i - 1] : y   becomes   t = a[i - 1]; x = c ? t : y
//! ```

use ir::{Access, Addressing, Affine, Assign, Condition, Nest, Node, Reference, Statement, VarId};
use itertools::Itertools;

use super::edit::{assume, counters_inside, with_body};
use super::error::Result;
use super::footprint::elements;
use crate::polyhedra::Solver;

pub fn speculate_loads(nest: &mut Nest, solver: &Solver) -> Result {
    let references = nest.statements().values().flat_map(Statement::references).collect_vec();
    let is_sure = |own: &Reference| own.certain && own.domain.is_linear() && is_linear(&own.access);
    let certain = references.into_iter().filter(is_sure).collect();
    with_body(nest, |nest, body| Pass { nest, solver, certain }.block(body, &[], &Condition::TRUE))
}

/// Makes `assign` read a temporary in place of the element, and gives the statement that fills that.
pub fn take_load(nest: &mut Nest, load: Access, assign: &mut Assign, around: &[VarId]) -> Assign {
    let copy = nest.add_temporary("ahead", nest.arrays[load.array].element, around, load.at);
    assign.inputs_mut().for_each(|input| input.rewrite_accesses(&mut |access| access.redirect(&load, &copy)));
    Assign::new(copy, nest.load(load))
}

fn is_linear(access: &Access) -> bool {
    access.indices().is_some_and(|all| all.iter().all(Affine::is_linear))
}

struct Pass<'a> {
    nest: &'a mut Nest,
    solver: &'a Solver,
    /// What the nest touches whatever the data.
    certain: Vec<Reference>,
}

impl Pass<'_> {
    fn block(&mut self, nodes: &mut Vec<Node>, around: &[VarId], domain: &Condition) -> Result {
        for mut node in std::mem::take(nodes) {
            match &mut node {
                Node::Assign(assign) => {
                    for load in loads_by_data(assign) {
                        if self.precedes_store(&load, assign, domain)
                            || self.is_small_and_touched(&load, assign, domain)?
                        {
                            nodes.push(Node::Assign(take_load(self.nest, load, assign, around)));
                        }
                    }
                }
                Node::Loop(for_loop) if for_loop.is_irregular() => {}
                node => {
                    let around = counters_inside(node, around);
                    for (domain, inner) in node.domains(domain).into_iter().zip(node.blocks_mut()) {
                        self.block(inner, &around, &domain)?;
                    }
                }
            }
            nodes.push(node);
        }
        Ok(())
    }

    /// Whether the element lies between the start of a table and the stored cell. The guard then confirms that.
    fn precedes_store(&mut self, load: &Access, assign: &Assign, domain: &Condition) -> bool {
        let array = &self.nest.arrays[load.array];
        let is_table = array.is_memory()
            && load.array == assign.target.array
            && assign.guard.is_none()
            && [Addressing::Direct, Addressing::Recovered { offset: 0.into(), strides: vec![] }]
                .contains(&array.addressing);
        let Some((own, cell)) = load.indices().zip(assign.target.indices()).filter(|_| is_table) else {
            return false;
        };
        let is_before =
            |(own, stored): (&Affine, &Affine)| matches!((own.clone() - stored).as_constant(), Some(-2..=0));
        let precedes = own.len() == 2 && own.iter().zip(&cell).all(is_before);
        if precedes {
            let description = match self.nest.notation {
                ir::Notation::C => format!("{} is not negative", own[0].show(&self.nest.names())),
                ir::Notation::Fortran => format!("the subscripts of {} stay within its bounds", array.name),
            };
            assume(self.nest, domain.clone(), Condition::at_most(0, &own[0]), description, load.at);
        }
        precedes
    }

    /// Whether it is too small for a masked load, and some iteration is sure to touch each of its elements.
    fn is_small_and_touched(&self, load: &Access, assign: &Assign, domain: &Condition) -> Result<bool> {
        let array = &self.nest.arrays[load.array];
        // If the same element is loaded unconditionally too, the back end notices by itself.
        let is_plain =
            *load == assign.target || self.certain.iter().any(|reference| reference.access == *load);
        if !array.is_memory() || array.element.bytes >= 4 || is_plain {
            return Ok(false);
        }
        let elements = |access, domain| elements(self.nest, &[], access, domain, self.solver);
        let mut unsure = elements(load, domain)?;
        for sure in self.certain.iter().filter(|reference| reference.access.array == load.array) {
            unsure = unsure.subtract(&elements(&sure.access, &sure.domain)?)?;
        }
        Ok(unsure.is_empty()?)
    }
}

/// The loads that only data, and no test on counters, can skip.
fn loads_by_data(assign: &Assign) -> Vec<Access> {
    let references = assign.references(&Condition::TRUE);
    let is_sure = |load: &Access| references.iter().any(|own| own.access == *load && own.certain);
    let loads = references.iter().filter(|own| !own.writes && own.domain == Condition::TRUE);
    loads.map(|own| own.access.clone()).filter(|load| !is_sure(load) && is_linear(load)).unique().collect()
}
