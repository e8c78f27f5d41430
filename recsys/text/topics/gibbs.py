"""One LDA fit by Gibbs sampling, in this process or in a subprocess.

tomotopy holds the GIL, and its built-in workers would make the topics depend on the number of cores. This file imports
nothing from `recsys`, so that it starts quickly as a script. `multiprocessing` would run the user's script again.
"""

import pickle
import subprocess
import sys
from typing import Any

import numpy as np

# A plain tuple, since a class of the script's `__main__` could not be unpickled by the parent.
LdaResult = tuple[list[str], np.ndarray, np.ndarray]


def fit_lda(documents: list[list[str]], topic_count: int, alpha: float, iteration_count: int, seed: int) -> LdaResult:
    """Fit LDA on one thread.

    Args:
        documents: The words of each document.
        topic_count: K.
        alpha: The initial Dirichlet prior of each document's topic distribution.
        iteration_count: The number of Gibbs sweeps.
        seed: The sampler's seed.

    Returns:
        The V distinct words; each topic's distribution over them, shape (K, V); and the number of word occurrences
        assigned to each topic, shape (K,).
    """
    import tomotopy

    model = tomotopy.LDAModel(k=topic_count, alpha=alpha, seed=seed)
    for document in documents:
        model.add_doc(document)
    model.train(iteration_count, workers=1)
    word_distributions = np.array([model.get_topic_word_dist(topic_index) for topic_index in range(topic_count)])
    return list(model.used_vocabs), word_distributions, np.array(model.get_count_by_topics())


def fit_lda_in_subprocess(*arguments: Any) -> LdaResult:
    """Call `fit_lda` with `arguments` in a new process."""
    command = [sys.executable, "-P", __file__]
    process = subprocess.run(command, input=pickle.dumps(arguments), capture_output=True, check=True)
    return pickle.loads(process.stdout)


if __name__ == "__main__":
    pickle.dump(fit_lda(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
