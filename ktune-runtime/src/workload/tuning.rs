//! One call of `tune`: what to run, what it writes, and what counts as right.

use super::outcome::Outcome;
use super::outputs::Outputs;
use super::own_buffers::OwnBuffers;
use super::prepared::Steps;
use super::tensor::Tensor;
use super::tuned_call::{Reference, Settings, TunedCall, run_once};
use crate::backend::Device;
use crate::compare::{Tolerance, judge_chunks};
use crate::element::Element;
use crate::error::Result;
use crate::subject::{Bench, GoalHooks, Observer, Trial};

/// A [`Tuner::tune`](crate::Tuner::tune) that is being set up.
///
/// Without [`expected`](Self::expected) or [`reference`](Self::reference), "right" only means that
/// a candidate agrees with the default configuration.
///
/// ```
/// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
/// # let sum = |xs: &[f32]| xs.iter().sum::<f32>();
/// let xs = t.random::<f32>(1000);
/// let exact = xs.iter().map(|&x| f64::from(x)).sum::<f64>() as f32;
/// let mut total = 0.0;
/// let tuning: ktune::Tuning<_, _> = t.outputs(&mut total);
/// tuning.expected(exact).tolerance(1e-5, 1e-3).tune(|total| *total = sum(&xs))
/// # });
/// ```
#[must_use = "nothing is tuned until `tune` is called"]
pub struct Tuning<'t, D, O> {
    settings: Settings<'t, D, O>,
    goal_hooks: GoalHooks<'t>,
    own_buffers: OwnBuffers,
    /// The first error in setting this up. `tune` returns it.
    setup: Result,
}

impl<'t, D: Device, O: Outputs<D>> Tuning<'t, D, O> {
    pub(super) fn new(device: &'t D, bench: &'t Bench, outputs: O) -> Self {
        let settings = Settings {
            device,
            bench,
            outputs,
            reference: Reference::Default,
            tolerance: None,
            comparison: None,
            #[cfg(feature = "tuning")]
            of_site: None,
        };
        Self {
            settings,
            goal_hooks: GoalHooks::default(),
            own_buffers: OwnBuffers::default(),
            setup: bench.ops.begin_tune_point(None),
        }
    }

    /// Names an input that the program has allocated on the device. It is restored before every
    /// launch, and a candidate that changes it is wrong, unless the default changes it too.
    ///
    /// ```
    /// # fn example<D: ktune::Device>(
    /// #     t: &ktune::Tuner<D>,
    /// #     [weights, scratch, mut y]: [D::Buffer<f32>; 3],
    /// #     forward: fn(&D::Buffer<f32>, &D::Buffer<f32>, &mut D::Buffer<f32>),
    /// # ) -> ktune::Result {
    /// t.outputs(&mut y)
    ///     .input(&weights)
    ///     .workspace(&scratch)
    ///     .tune(|y| forward(&weights, &scratch, y))
    /// # }
    /// ```
    #[track_caller]
    pub fn input<B: Tensor<D> + ?Sized>(mut self, buffer: &'t B) -> Self {
        let added = self.own_buffers.add(self.settings.bench, buffer, false);
        self.setup = self.setup.and(added);
        self
    }

    /// Like [`input`](Self::input), for a buffer that candidates may change at will. A winner may
    /// not depend on what it held, unless the default does.
    #[track_caller]
    pub fn workspace<B: Tensor<D> + ?Sized>(mut self, buffer: &'t B) -> Self {
        let added = self.own_buffers.add(self.settings.bench, buffer, true);
        self.setup = self.setup.and(added);
        self
    }

    /// The right contents of the outputs: a `Vec` for a buffer, and a tuple for a tuple.
    pub fn expected(mut self, values: O::Values) -> Self {
        self.settings.reference = Reference::Values(O::encode(&values));
        self
    }

    /// A trusted call that writes the right contents into the outputs.
    pub fn reference<R: Outcome>(mut self, mut call: impl FnMut(O::Lent<'_>) -> R + 't) -> Self {
        self.settings.reference = Reference::Call(Box::new(move |outputs| {
            outputs.lend(&mut call).into_result()
        }));
        self
    }

    /// Accepts a float within `relative * |expected| + absolute`. Integers stay exact.
    pub fn tolerance(mut self, relative: f64, absolute: f64) -> Self {
        self.settings.tolerance = Some(Tolerance { relative, absolute });
        self
    }

    /// Replaces the comparison: `judge(expected, actual)` returns an error that says what is wrong.
    ///
    /// ```
    /// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
    /// t.outputs(&mut t.random::<u32>(100))
    ///     .reference(|keys| keys.sort())
    ///     .compare(|expected, actual| {
    ///         if actual[50] == expected[50] { Ok(()) } else { Err("another median".into()) }
    ///     })
    ///     .tune(|keys| _ = keys.select_nth_unstable(50))
    /// # });
    /// ```
    pub fn compare(mut self, judge: impl Fn(&O::Values, &O::Values) -> Result + 't) -> Self {
        self.settings.comparison = Some(Box::new(move |expected, actual| {
            judge(&O::decode(expected), &O::decode(actual))
        }));
        self
    }

    /// Like [`compare`](Self::compare), but `judge` gets `len` values of one output at a time, such
    /// as a row. The last chunk may be shorter. It runs on all the cores.
    ///
    /// ```
    /// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
    /// t.outputs(&mut t.random::<u32>(64 * 100))
    ///     .reference(|rows| rows.chunks_mut(100).for_each(|row| row.sort()))
    ///     .compare_chunks(100, |expected, actual| {
    ///         if actual[50] == expected[50] { Ok(()) } else { Err("another median".into()) }
    ///     })
    ///     .tune(|rows| rows.chunks_mut(100).for_each(|row| _ = row.select_nth_unstable(50)))
    /// # });
    /// ```
    pub fn compare_chunks<T: Element>(
        mut self,
        len: usize,
        judge: impl Fn(&[T], &[T]) -> Result + Sync + 't,
    ) -> Self
    where
        O: Outputs<D, Values = Vec<T>>,
    {
        if len == 0 {
            let error = "`compare_chunks` needs a length of at least 1";
            self.setup = self.setup.and(Err(error.into()));
        }
        self.settings.comparison = Some(Box::new(move |expected, actual| {
            judge_chunks(&expected[0], &actual[0], len, &judge)
        }));
        self
    }

    /// Names an expression over `time` in milliseconds, the parameters, the case, measurements and
    /// earlier metrics.
    ///
    /// ```
    /// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
    /// # let (n, sum) = (1000, |xs: &[f32]| xs.iter().sum::<f32>());
    /// let xs = t.random::<f32>(n);
    /// t.outputs(&mut 0.0)
    ///     .metric("GB/s", "4 * n / time / 1e6")
    ///     .metric_with("GFLOP/s", |trial: &ktune::Trial<'_>| n as f64 / trial.get("time") / 1e6)
    ///     .objective("GB/s:max")
    ///     .subject_to("error < 1e-5")
    ///     .tune(|total| *total = sum(&xs))
    /// # });
    /// ```
    pub fn metric(mut self, name: &str, expression: &str) -> Self {
        self.goal_hooks
            .goal_spec
            .metrics
            .push((name.to_owned(), Some(expression.to_owned())));
        self
    }

    /// Like [`metric`](Self::metric), with a closure.
    pub fn metric_with(mut self, name: &str, value: impl Fn(&Trial<'_>) -> f64 + 't) -> Self {
        self.goal_hooks
            .goal_spec
            .metrics
            .push((name.to_owned(), None));
        self.goal_hooks.closures.push(Box::new(value));
        self
    }

    /// What to minimise in place of time, or with `:max` to maximise. Several make a Pareto front.
    /// `--objective` replaces them.
    pub fn objective(mut self, name: &str) -> Self {
        self.goal_hooks.goal_spec.objectives.push(name.to_owned());
        self
    }

    /// A condition that a winner must meet, such as `"error < 1e-3"`. `--subject-to` adds others.
    pub fn subject_to(mut self, bound: &str) -> Self {
        self.goal_hooks.goal_spec.bounds.push(bound.to_owned());
        self
    }

    /// Which point of a Pareto front ships, as `--pick` says it.
    ///
    /// ```
    /// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
    /// t.outputs(&mut t.random::<u32>(100))
    ///     .observe("powercap")
    ///     .objective("time")
    ///     .objective("energy")
    ///     .pick("time*energy")
    ///     .tune(|keys| keys.sort())
    /// # });
    /// ```
    pub fn pick(mut self, rule: &str) -> Self {
        self.goal_hooks.goal_spec.pick = Some(rule.to_owned());
        self
    }

    /// Asks for a built-in observer, as `--observe` does.
    pub fn observe(mut self, observer: &str) -> Self {
        self.goal_hooks
            .goal_spec
            .observers
            .push(observer.to_owned());
        self
    }

    /// Adds an observer of your own.
    pub fn observer(mut self, observer: impl Observer + 't) -> Self {
        self.goal_hooks.goal_spec.has_own_observers = true;
        self.goal_hooks.observers.push(Box::new(observer));
        self
    }

    /// See [`Tuner::tune`](crate::Tuner::tune).
    pub fn tune<R: Outcome>(self, mut call: impl FnMut(O::Lent<'_>) -> R) -> Result {
        self.tune_steps(|outputs: &mut O| outputs.lend(&mut call).into_result())
    }

    pub(super) fn tune_steps(self, call: impl Steps<O>) -> Result {
        self.setup?;
        self.settings
            .tolerance
            .map_or(Ok(()), Tolerance::validate)?;
        let bench = self.settings.bench;
        let mut subject = TunedCall::new(self.settings, call);
        #[cfg(feature = "tuning")]
        if crate::worker::is_running() {
            return crate::worker::serve_tune_point(bench, self.goal_hooks, &mut subject);
        }
        run_once(&*bench.ops, &mut subject)
    }

    /// What `#[workload]` makes of a call of `tune`.
    #[doc(hidden)]
    pub fn tune_converting<R, S: Outcome>(
        self,
        mut call: impl FnMut(O::Lent<'_>) -> R,
        convert: impl Fn(R) -> S,
    ) -> Result {
        self.tune(|outputs| convert(call(outputs)))
    }

    /// What `#[workload]` makes of a call of `reference`.
    #[doc(hidden)]
    pub fn reference_converting<R, S: Outcome>(
        self,
        mut call: impl FnMut(O::Lent<'_>) -> R + 't,
        convert: impl Fn(R) -> S + 't,
    ) -> Self {
        self.reference(move |outputs| convert(call(outputs)))
    }

    /// What `#[workload]` makes of a call of `compare`.
    #[doc(hidden)]
    pub fn compare_converting<E>(
        self,
        judge: impl Fn(&O::Values, &O::Values) -> Result<(), E> + 't,
        convert: impl Fn(Result<(), E>) -> Result + 't,
    ) -> Self {
        self.compare(move |expected, actual| convert(judge(expected, actual)))
    }

    /// What `#[workload]` makes of a call of `compare_chunks`.
    #[doc(hidden)]
    pub fn compare_chunks_converting<T: Element, E>(
        self,
        len: usize,
        judge: impl Fn(&[T], &[T]) -> Result<(), E> + Sync + 't,
        convert: impl Fn(Result<(), E>) -> Result + Sync + 't,
    ) -> Self
    where
        O: Outputs<D, Values = Vec<T>>,
    {
        self.compare_chunks(len, move |expected, actual| {
            convert(judge(expected, actual))
        })
    }
}
