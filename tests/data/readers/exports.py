"""Synthetic tables with the column layouts of common review exports."""

import re

import numpy as np
import pandas as pd

ROW_COUNT = 120
FIRST_NAMES = [prefix + suffix for prefix in ("Al", "Bel", "Cor", "Dar") for suffix in ("ina", "ek", "io", "wen")]
LAST_NAMES = [prefix + suffix for prefix in ("Ek", "Fal", "Gor", "Hal") for suffix in ("lund", "row", "stein")]
SUBJECTS = ["battery", "screen", "delivery", "price", "staff", "room", "setup", "sound", "strap", "manual"]
VERDICTS = ["was great", "is a real letdown", "works as promised", "broke after a week", "could be better"]


def generate_cells(cell_type, seed=0):
    """Return ROW_COUNT cells of one type. Every type that describes an item follows the same item order."""
    rng = np.random.default_rng([seed, sum(cell_type.encode())])
    item_indices = np.random.default_rng(0).integers(6, size=ROW_COUNT)
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.default_rng(1).integers(4e7, size=ROW_COUNT), "s")

    def sample_cells(*values):
        return rng.choice(np.array(values, dtype=object), ROW_COUNT).tolist()

    def generate_sentences(count):
        clauses = [zip(sample_cells(*SUBJECTS), sample_cells(*VERDICTS), strict=True) for _ in range(count)]
        return [" ".join(f"The {subject} {verdict}." for subject, verdict in row) for row in zip(*clauses, strict=True)]

    full_names = [f"{first_name} {last_name}" for first_name in FIRST_NAMES for last_name in LAST_NAMES]
    people = rng.permutation(full_names)[:ROW_COUNT]
    generators = {
        "index": lambda: range(ROW_COUNT),
        "hash": lambda: [f"{value:x}" for value in rng.integers(2**60, 2**62, ROW_COUNT)],
        "serial": lambda: rng.integers(10**8, 7 * 10**8, ROW_COUNT),
        "person": lambda: people,
        "email": lambda: [f"{name.replace(' ', '.').lower()}@example.com" for name in people],
        "url": lambda: [f"https://example.com/{value}" for value in rng.integers(10**9, size=ROW_COUNT)],
        "stars": lambda: sample_cells(1, 2, 3, 4, 5, 5),
        "rated": lambda: [f"Rated {value} out of 5 stars" for value in sample_cells(1, 2, 4, 5)],
        "labelled": lambda: sample_cells("1 - Poor", "3 - Fair", "4 - Good", "5 - Very good"),
        "satisfaction": lambda: sample_cells("Very satisfied", "Satisfied", "Neutral", "Very dissatisfied"),
        "item_sparse": lambda: [str(700 + item) if item % 2 else "" for item in item_indices],
        "tens": lambda: sample_cells(2.5, 5.8, 7.5, 9.2, 10),
        "count": lambda: sample_cells(0, 0, 0, 0, 1, 2, 7),
        "age": lambda: rng.integers(18, 80, ROW_COUNT),
        "flag": lambda: sample_cells(0, 1),
        "boolean": lambda: sample_cells(True, False),
        "text": lambda: generate_sentences(3),
        "headline": lambda: sample_cells("Love it", "Not for me", "Great", "Five Stars", "Would buy again"),
        "reply": lambda: sample_cells(
            "", "", "Thank you for writing. We are sorry, and our team will contact you shortly."
        ),
        "date": lambda: dates.astype(str),
        "day": lambda: dates.strftime("%B %d, %Y"),
        "month": lambda: dates.strftime("%Y-%m"),
        "millis": lambda: dates.as_unit("ms").astype("int64"),
        "later": lambda: (dates + pd.to_timedelta(rng.integers(3, 90, ROW_COUNT), "D")).astype(str),
        "ago": lambda: sample_cells("a week ago", "3 months ago", "2 years ago"),
        "version": lambda: sample_cells("4.1.0", "4.2.1", "5.0.3"),
        "locale": lambda: sample_cells("us", "gb", "de"),
        "country": lambda: sample_cells("United States", "Kenya", "New Zealand"),
        "label": lambda: sample_cells("Free", "Pro"),
        "constant": lambda: ["Example Shop"] * ROW_COUNT,
        "empty": lambda: [""] * ROW_COUNT,
        "item_number": lambda: 700 + 13 * item_indices,
        "item_code": lambda: [f"x{4000 + item}k" for item in item_indices],
        "item_name": lambda: [f"{LAST_NAMES[item]} Lodge" for item in item_indices],
        "item_mean": lambda: 3.1 + item_indices / 4,
        "item_text": lambda: [
            f"A quiet house of {item + 9} rooms, a short walk from the old town." for item in item_indices
        ],
    }
    return list(generators[cell_type]())


def build_export(layout):
    """`layout` lists columns as NAME=TYPE, each followed by >FIELD if the reader should choose it for that field."""
    columns = [re.fullmatch(r"(.+)=(\w+)(?:>(\w+))?", column.strip()).groups() for column in layout.split("|")]
    frame = pd.DataFrame({name: generate_cells(cell_type, seed) for seed, (name, cell_type, _) in enumerate(columns)})
    expected = {}
    for name, _, field in columns:
        if field:
            expected[field] = f"{expected[field]}+{name}" if field in expected else name
    return frame, expected


EXPORTS = {
    "play store scrape": "reviewId=hash | userName=person>user_id | userImage=url | content=text>text "
    "| score=stars>rating | thumbsUpCount=count | reviewCreatedVersion=version | at=date>timestamp "
    "| replyContent=reply | repliedAt=later",
    "play console": "Package Name=constant>item_id | App Version Name=version | Reviewer Language=locale "
    "| Device=label | Review Submit Date and Time=date>timestamp | Review Submit Millis Since Epoch=millis "
    "| Review Last Update Date and Time=later | Star Rating=stars>rating | Review Title=empty | Review Text=text>text "
    "| Developer Reply Text=reply | Review Link=url",
    "app store": "date=date>timestamp | review=text>text | rating=stars>rating | isEdited=boolean | title=headline "
    "| userName=person>user_id | developerResponse=reply",
    "trustpilot business": "Review Id=hash | Review Created (UTC)=date>timestamp | Review Consumer User Id=hash>user_id"
    "| Review Username=person | Review User Email=email | Review Title=headline | Review Content=text>text "
    "| Review Stars=stars>rating | Source Of Review=label | Reference Id=serial | Company Response=reply "
    "| Webshop Name=constant | Company Reply Date(UTC)=later | Location ID=empty",
    "trustpilot scrape": "Reviewer Name=person>user_id | Profile Link=url | Country=locale | Review Count=count "
    "| Review Date=date>timestamp | Rating=rated>rating | Review Title=headline | Review Text=text>text "
    "| Date of Experience=day",
    "maps scrape": "id_review=hash | caption=text>text | relative_date=ago | retrieval_date=later "
    "| rating=stars>rating | username=person>user_id | n_review_user=count | url_user=url",
    "maps service": "name=item_name | place_id=item_code>item_id | rating=item_mean | review_id=hash "
    "| author_title=person | author_id=hash>user_id | review_text=text>text | owner_answer=reply "
    "| review_rating=stars>rating | review_timestamp=millis>timestamp | review_datetime_utc=date | review_likes=count",
    "booking scrape": "Hotel_Address=item_text | Review_Date=date>timestamp | Average_Score=item_mean "
    "| Hotel_Name=item_name>item_id | Reviewer_Nationality=country | Positive_Review=text>text "
    "| Negative_Review=text>text | Total_Number_of_Reviews=item_number | Reviewer_Score=tens>rating | lat=item_mean",
    "booking extranet": "Review date=date>timestamp | Guest name=person>user_id | Reservation number=serial "
    "| Review title=headline | Positive review=text>text | Negative review=text>text | Review score=tens>rating "
    "| Staff=tens | Cleanliness=tens | Property reply=reply",
    "clothing": "Unnamed: 0=index | Clothing ID=item_number>item_id | Age=age | Title=headline | Review Text=text>text "
    "| Rating=stars>rating | Recommended IND=flag | Positive Feedback Count=count | Division Name=label",
    "speaker": "rating=stars>rating | date=day>timestamp | variation=item_name | verified_reviews=text>text "
    "| feedback=flag",
    "theme park": "Review_ID=serial | Rating=stars>rating | Year_Month=month>timestamp | Reviewer_Location=country "
    "| Review_Text=text>text | Branch=item_name>item_id",
    "drugs": "uniqueID=serial | drugName=item_name>item_id | condition=label | review=text>text | rating=tens>rating "
    "| date=day>timestamp | usefulCount=count",
    "games": "recommendationid=serial | author.steamid=serial>user_id | author.num_reviews=count | language=label "
    "| review=text>text | timestamp_created=millis>timestamp | timestamp_updated=later | voted_up=boolean>rating "
    "| votes_up=count | steam_purchase=boolean",
    "shop plugin": "product_id=empty | product_handle=item_code>item_id | state=label | rating=stars>rating "
    "| title=headline | author=person>user_id | email=email | body=text>text | reply=reply | created_at=date>timestamp",
    "survey": "Submitted=date>timestamp | How satisfied are you?=labelled>rating | Tell us why=text>text | Plan=label",
    "employer": "firm_name=item_name>item_id | date_review=date>timestamp | overall_rating=stars>rating "
    "| work_life_balance=stars | headline=headline | pros=text>text | cons=text>text",
    "nps survey": "Response ID=serial | Name=person | Email=email>user_id | Score=tens>rating | Comment=text>text "
    "| Response Timestamp=date>timestamp | Plan=label",
    "form": "Timestamp=date>timestamp | Email Address=email>user_id | Which product did you buy?=item_name>item_id "
    "| How satisfied are you with the product?=satisfaction>rating | Tell us more=text>text | May we write?=boolean",
    "hotel report": "Property=item_name>item_id | Guest=person>user_id | Stay Date=date | Posted=later>timestamp "
    "| Score=tens>rating | Review=text>text",
    "chain": "store_name=constant | store_address=item_text>item_id | latitude=item_mean | review_time=ago "
    "| review=text>text | rating=stars>rating",
    "partly filled id": "handle=item_code>item_id | productId=item_sparse | body=text>text | rating=stars>rating",
    "sub-ratings": "ratings.value=stars | ratings.overall=stars>rating | text=text>text "
    "| offering_id=item_number>item_id",
    "anime": "uid=serial | profile=person>user_id | anime_uid=item_number>item_id | text=text>text | score=tens>rating",
    "book log": "Authors=country | Title=person>item_id | Avg Score=item_mean | Star Rating=stars>rating "
    "| Review=text>text",
    "service": "No.=index | first_name=label | email=email>user_id | would_recommend=boolean>rating "
    "| comments=text>text",
    "german": "Datum=date>timestamp | Kunde=person>user_id | Artikelnummer=item_code>item_id | Bewertung=stars>rating "
    "| Titel=headline | Kommentar=text>text | Land=country",
    "dutch": "Naam=person>user_id | Geplaatst=day>timestamp | Cijfer=tens>rating | Toelichting=text>text",
    "message": "who=email>user_id | message=text>text | stars=stars>rating | purchase_date=date>timestamp "
    "| description=item_text | product=item_name>item_id",
}
