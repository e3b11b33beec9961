//! Runs a job on worker threads while the caller stays awake for Ctrl-C.

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::{ThreadPool, ThreadPoolBuilder};
use replicafit_core::{Control, Error};
use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pyo3::import_exception!(replicafit.support.errors, ArgumentError);
pyo3::import_exception!(replicafit.support.errors, DataError);
pyo3::import_exception!(replicafit.support.errors, FormatError);
pyo3::import_exception!(replicafit.support.errors, SingularCovarianceError);

const WAKE_INTERVAL: Duration = Duration::from_millis(100);

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Argument(_) => ArgumentError::new_err(message),
        Error::Format(_) => FormatError::new_err(message),
        Error::Singular { point } => SingularCovarianceError::new_err((message, point)),
        Error::DenseTooLarge { .. } => DataError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

/// A pool belongs to the process that made it: a forked child has none of its threads.
struct Workers {
    process: u32,
    threads: Option<usize>,
    pool: ThreadPool,
}

thread_local! {
    static WORKERS: Cell<Option<Workers>> = const { Cell::new(None) };
}

fn take_workers(threads: Option<usize>) -> PyResult<Workers> {
    let process = std::process::id();
    match WORKERS.take() {
        Some(inherited) if inherited.process != process => std::mem::forget(inherited),
        Some(workers) if workers.threads == threads => return Ok(workers),
        _ => {}
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .build()
        .map_err(|error| PyOSError::new_err(format!("cannot start threads: {error}")))?;
    Ok(Workers {
        process,
        threads,
        pool,
    })
}

/// Runs `job` without the GIL. All use of rayon goes through here, never through its global pool.
pub fn run<T: Send>(
    py: Python,
    threads: Option<usize>,
    job: impl FnOnce(&Control) -> replicafit_core::Result<T> + Send,
) -> PyResult<T> {
    run_watched(py, threads, job, |_| Ok(()))
}

/// As [`run`], and calls `watch` ten times a second. An exception from it stops the job.
pub fn run_watched<T: Send>(
    py: Python,
    threads: Option<usize>,
    job: impl FnOnce(&Control) -> replicafit_core::Result<T> + Send,
    mut watch: impl FnMut(Python) -> PyResult<()> + Send,
) -> PyResult<T> {
    let workers = take_workers(threads)?;
    let control = &Control::default();
    let outcome = py.detach(|| {
        workers.pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(job(control))));
            loop {
                match receiver.recv_timeout(WAKE_INTERVAL) {
                    Ok(result) => return result.map_err(to_python),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals().and_then(|()| watch(py)))
                            .inspect_err(|_| control.cancel())?;
                    }
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("a worker thread died"));
                    }
                }
            }
        })
    });
    WORKERS.set(Some(workers));
    outcome
}

/// An array for a job to fill. NumPy allocates it, so that too large a one is a `MemoryError`.
pub fn zeros(
    py: Python<'_>,
    rows: usize,
    columns: usize,
) -> PyResult<Bound<'_, numpy::PyArray2<f64>>> {
    Ok(py
        .import("numpy")?
        .call_method1("zeros", ((rows, columns),))?
        .cast_into()?)
}

/// Runs a job that finishes its items one by one, and hands lists of them to `receive` as they
/// come. Those that were finished before an interrupt are handed over too.
pub fn run_streaming<T: Send>(
    threads: Option<usize>,
    receive: Bound<PyAny>,
    convert: fn(Python, T) -> PyResult<Bound<PyDict>>,
    job: impl FnOnce(&Control, &(dyn Fn(T) + Sync)) -> replicafit_core::Result<()> + Send,
) -> PyResult<()> {
    let (py, receive) = (receive.py(), receive.unbind());
    let (sender, finished) = mpsc::channel();
    let mut drain = move |py: Python| {
        let items: PyResult<Vec<_>> = finished.try_iter().map(|item| convert(py, item)).collect();
        receive.call1(py, (items?,)).map(drop)
    };
    let job = move |control: &Control| job(control, &|item| drop(sender.send(item)));
    let outcome = run_watched(py, threads, job, &mut drain);
    outcome.and(drain(py))
}
