//! The wrapper's failures. `.ci/run` repeats these under valgrind, which sees what a failure leaks or frees twice.

use super::{Context, Dim, Error, Map, Result, Set, Space, outermost_band};

fn set(context: &Context, text: &str) -> Result<Set> {
    Map::parse(context, text)?.outputs()
}

fn triangle(context: &Context) -> Result<Set> {
    set(context, "[n] -> { [] -> [i, j] : 0 <= 2j <= i < n }")
}

/// Lets `work` run out of operations at one place after another, and then gives it enough in the same context.
#[track_caller]
fn starve(work: impl Fn(&Context) -> Result<bool>) {
    let mut failures = 0;
    for quota in std::iter::successors(Some(1), |quota| Some(quota + quota / 24 + 1)) {
        let context = Context::new(quota);
        let Err(error) = work(&context) else { break };
        assert_eq!(error, Error::Quota, "after {quota} operations");
        failures += 1;
    }
    assert!(failures > 10);
    let context = Context::new(1);
    assert_eq!(work(&context), Err(Error::Quota));
    context.renew(1_000_000);
    assert_eq!(work(&context), Ok(true));
}

#[test]
fn building_from_numbers_survives_any_quota() {
    starve(|context| {
        let space = Space::new(context, &["n".into()], 1, 1)?;
        let next = space.polyhedron(4, &[vec![1, 0, 1, -1]], &[vec![0, 0, 1, 0], vec![0, 1, 0, -1]])?;
        let steps = space.nothing()?.union(&next)?.apply_range(&next)?.coalesce()?.deltas()?;
        Ok(steps.range(0)? == (Some(2), Some(2)))
    });
}

#[test]
fn operations_on_sets_survive_any_quota() {
    starve(|context| {
        let square = set(context, "{ [] -> [i, j] : 0 <= i <= 9 and 0 <= j <= 9 }")?;
        let rest = square.subtract(&set(context, "{ [] -> [i, j] : i + j <= 4 }")?)?;
        let rows = rest.hull()?.project_out(Dim::Out, 1, 1)?;
        Ok(rest.least_point()? == Some(vec![0, 5]) && rows.range(0)? == (Some(0), Some(9)))
    });
}

#[test]
fn reading_pieces_survives_any_quota() {
    starve(|context| {
        Ok(set(context, "{ [] -> [i] : 0 <= i < 9 and i % 2 = 0 or i > 20 }")?.pieces()?.len() == 2)
    });
}

#[test]
fn generating_code_survives_any_quota() {
    starve(|context| {
        let (points, known) =
            (triangle(context)?, set(context, "[n] -> { [] -> [] : n >= 0 }")?.parameters()?);
        points.scan(&known)?;
        points.greatest(1)?;
        points.parameters()?.membership(&known).map(|_| true)
    });
}

#[test]
fn scheduling_survives_any_quota() {
    starve(|context| {
        let order = Map::parse(context, "[n] -> { [i, j] -> [i + 1, j - 1] }")?;
        Ok(outermost_band(&[triangle(context)?], &[(0, 0, order)])?.is_some())
    });
}

#[test]
fn a_share_begins_at_what_is_spent_and_leaves_the_rest() {
    let context = Context::new(1_000_000);
    (0..100).for_each(|_| assert!(triangle(&context).is_ok()));
    assert!(context.with_share(5_000, || triangle(&context)).is_ok());
    assert_eq!(context.with_share(10, || triangle(&context)).err(), Some(Error::Quota));
    assert!(triangle(&context).is_ok());
}

#[test]
fn a_lowered_quota_counts_what_is_spent_and_is_never_raised() {
    let context = Context::new(1_000_000);
    assert!(triangle(&context).is_ok());
    context.lower_quota(10);
    context.lower_quota(1_000_000);
    assert_eq!(triangle(&context).err(), Some(Error::Quota));
}
