"""The second paper's search for a learning rate: Bayesian optimisation with Hyperband."""

import math
from collections.abc import Callable

import optuna

from us_dnn_node.errors import InputError
from us_dnn_node.training.data.batches import Steps, Supply
from us_dnn_node.training.data.training_data import TrainingData
from us_dnn_node.training.families import family_of
from us_dnn_node.training.processes import Processes
from us_dnn_node.training.request import Request
from us_dnn_node.training.session import describe
from us_dnn_node.training.trainer import Trainer
from us_dnn_node.training.validation import Validation

_RATES = (1e-6, 1e-2)
# A trial may end after 1/9 or 1/3 of the recipe's steps.
_REDUCTION = 3
_RUNGS = 9
_RANDOM_TRIALS = 5


def search_learning_rate(
    request: Request, processes: Processes, trials: int, say: Callable[[str], None]
) -> float:
    """Return the rate whose whole training ended with the least validation loss."""
    recipe, start = request.resolve()
    assert request.data is not None
    data = TrainingData.of(request.data, recipe)
    batches = family_of(recipe).batches(
        recipe, Supply(data.training, data.limits, processes.device)
    )
    validation = Validation(recipe, describe(recipe, data), data.validation)

    def attempt(trial: optuna.Trial) -> float:
        rate = trial.suggest_float("learning_rate", *_RATES, log=True)
        tried = recipe.model_copy(update={"learning_rate": rate})
        trainer = Trainer(tried, processes, start=start, mixed=request.mixed)
        steps, rung = Steps(batches, tried, len(data.training)), 0
        for _ in trainer.run(steps):
            if (reached := trainer.step * _RUNGS // len(steps)) > rung:
                rung, loss = reached, validation.loss(trainer)
                trial.report(loss, rung)
                if stopped := not math.isfinite(loss) or (rung < _RUNGS and trial.should_prune()):
                    break
        say(f"learning_rate {rate:.3g}: validation loss {loss:.4f} after {trainer.step} steps")
        if stopped:
            raise optuna.TrialPruned
        return loss

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name="learning_rate",  # Hyperband assigns brackets by the name.
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=recipe.seed),
        pruner=optuna.pruners.HyperbandPruner(1, _RUNGS, _REDUCTION),
    )
    study.optimize(attempt, trials)
    if not study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        raise InputError("trials: none reached its end; run more")
    return float(study.best_params["learning_rate"])
