//! Loads an element whichever way a branch goes, where it is known to exist and a load under a mask is costly.
//!
//! A cell's earlier neighbours in a table can then be handed from lane to lane, and small integers be loaded whole.

use ir::{Access, Addressing, Affine, Assign, Assumption, Condition, Nest, Node, Reference, VarId};
use isl;
use itertools::Itertools;

use crate::polyhedra::{Solver, axes, values};

pub fn load_ahead(nest: &mut Nest, solver: &Solver) -> isl::Result<()> {
    let references = nest.statements().values().flat_map(|it| it.references()).collect_vec();
    let certain =
        references.into_iter().filter(|it| it.certain && it.domain.is_linear() && is_linear(&it.access));
    let mut body = nest.body.clone();
    Pass { nest, solver, certain: certain.collect() }.block(&mut body, &[], &Condition::TRUE)?;
    nest.body = body;
    Ok(())
}

/// Makes `assign` read a temporary in place of the element, and gives the statement that fills that.
pub fn take_load(nest: &mut Nest, load: Access, assign: &mut Assign, around: &[VarId]) -> Assign {
    let copy = nest.add_temporary("ahead", nest.arrays[load.array].element, around, load.at);
    assign.inputs_mut().for_each(|input| input.rewrite_accesses(&mut |it| it.redirect(&load, &copy)));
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
    fn block(&mut self, nodes: &mut Vec<Node>, around: &[VarId], domain: &Condition) -> isl::Result<()> {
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
                Node::Loop(it) if it.is_irregular() => {}
                Node::Loop(it) => {
                    let inside = domain.clone() & it.iterations();
                    self.block(&mut it.body, &[around, &[it.counter]].concat(), &inside)?;
                }
                Node::If { condition, then, otherwise, .. } => {
                    let test = condition.as_test().expect("the branch is canonical");
                    self.block(then, around, &(domain.clone() & test.clone()))?;
                    self.block(otherwise, around, &(domain.clone() & !test.clone()))?;
                }
                _ => {}
            }
            nodes.push(node);
        }
        Ok(())
    }

    /// Whether it lies between the start of a table and the cell that is stored, which the guard is then to confirm.
    fn precedes_store(&mut self, load: &Access, assign: &Assign, domain: &Condition) -> bool {
        let array = &self.nest.arrays[load.array];
        let is_table = array.is_memory()
            && load.array == assign.target.array
            && assign.guard.is_none()
            && [Addressing::Direct, Addressing::Recovered { offset: 0.into() }].contains(&array.addressing);
        let Some((own, cell)) = load.indices().zip(assign.target.indices()).filter(|_| is_table) else {
            return false;
        };
        let is_before =
            |(own, stored): (&Affine, &Affine)| matches!((own.clone() - stored).as_constant(), Some(-2..=0));
        let precedes = own.len() == 2 && own.iter().zip(&cell).all(is_before);
        if precedes {
            let description = format!("{} is not negative", own[0].show(&self.nest.names()));
            let holds = Condition::at_most(0, &own[0]);
            self.nest.assumptions.push(Assumption {
                within: domain.clone(),
                holds,
                description,
                at: load.at,
            });
        }
        precedes
    }

    /// Whether it is too small for a masked load, and some iteration is sure to touch each of its elements.
    fn is_small_and_touched(&self, load: &Access, assign: &Assign, domain: &Condition) -> isl::Result<bool> {
        let (array, cell) = (&self.nest.arrays[load.array], axes(load.subscripts.len()));
        // The target sees for itself that another statement loads the same.
        let is_plain = *load == assign.target || self.certain.iter().any(|it| it.access == *load);
        if !array.is_memory() || array.element.bytes >= 4 || is_plain {
            return Ok(false);
        }
        let elements = |access: &Access, domain: &Condition| {
            let touched =
                domain.clone() & Condition::same(&values(&cell), &access.indices().unwrap_or_default());
            let counters =
                touched.vars().into_iter().filter(|var| !cell.contains(var) && self.nest.is_counter(*var));
            self.solver.projection(&cell, &counters.collect_vec(), &touched)
        };
        let mut unsure = elements(load, domain)?;
        for sure in self.certain.iter().filter(|it| it.access.array == load.array) {
            unsure = unsure.subtract(&elements(&sure.access, &sure.domain)?)?;
        }
        unsure.is_empty()
    }
}

/// The loads that only data, and no test on counters, can skip.
fn loads_by_data(assign: &Assign) -> Vec<Access> {
    let references = assign.references(&Condition::TRUE);
    let is_sure = |load: &Access| references.iter().any(|it| it.access == *load && it.certain);
    let by_data =
        references.iter().filter(|it| !it.writes && it.domain == Condition::TRUE && !is_sure(&it.access));
    by_data.map(|it| it.access.clone()).filter(is_linear).unique().collect()
}
