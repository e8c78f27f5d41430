import pytest

from recsys import UserError
from recsys.core.errors import Remedy
from recsys.studies.planning import plan_studies, select_study_encoders


def test_plan_studies_takes_config_from_variant_when_run_lacks_base_model(train, encoder, tmp_path):
    run = train(tmp_path, models="hnner-e")
    variants = plan_studies(run.loaded, ["ablation"], 1, only="rating").studies[0].variants
    assert {(variant.encoder_name, variant.config["branches"]) for variant in variants} == {
        (str(encoder), branches) for branches in ("both", "explicit", "implicit")
    }


def test_plan_studies_sweeps_settings_of_paper_tables(run):
    variants = plan_studies(run.loaded, ["hyperparameters"], 1, encoders=[]).studies[0].variants
    swept_settings = {(variant.model, variant.setting) for variant in variants if variant.setting}
    hnner_settings = {("hnner", key) for key in ("batch_size", "dropout", "learning_rate", "heads")}
    assert swept_settings == hnner_settings | {("dlur", "embedding_size"), ("dlur", "dropout")}


@pytest.mark.parametrize(
    ("study_type", "seed_count", "only", "expected_text", "expected_remedy"),
    [
        ("fusion", 1, "ranking", "no ranking models", Remedy("remove_option", "only")),
        ("fusion", 1, "both", "only must be .* got 'both'", None),
        ("fusions", 1, None, "no study", None),
        ("fusion", 0, None, "seeds must be between 1 and 100, got 0", None),
    ],
)
def test_plan_studies_rejects_invalid_argument(run, study_type, seed_count, only, expected_text, expected_remedy):
    with pytest.raises(UserError, match=expected_text) as error:
        plan_studies(run.loaded, [study_type], seed_count, only=only)
    assert error.value.remedy == expected_remedy


def test_select_study_encoders_rejects_encoders_without_hyperparameters_study():
    with pytest.raises(UserError) as error:
        select_study_encoders(["fusion"], ["some/encoder"])
    assert error.value.remedy == Remedy("remove_option", "encoders")
