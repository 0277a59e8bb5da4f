package rank

import "time"

// Every number that shapes a ranking is here. docs/search.md says how they were
// chosen and what each signal earns.
//
// An item's score is its evidence, a sum, times its boosts. Boosts multiply so
// that they reorder items that match, and never lift one that does not.

// BM25. Chat messages are short, and the long ones are mostly the ones that say
// something, so both values are a little below the usual 1.2 and 0.75.
const (
	// saturation (k1) limits what repeating a term earns.
	saturation = 0.9
	// lengthPenalty (b) is how much a long item's matches are discounted.
	lengthPenalty = 0.7
)

// Evidence in the item itself. A full keyword match is about 1 before its weight.
const (
	// keywordWeight is for the BM25 score of the whole item.
	keywordWeight = 1.5
	// coverageWeight is for the share of the query found in one passage, which
	// tells an answer from a long text that has the words scattered about.
	coverageWeight = 0.8
	// meaningWeight is for each unit of cosine above the scope's mean.
	meaningWeight = 2.4
	// openingWeight is the same for the first passage, where a long message says what it is about.
	openingWeight = 1.2
	// unrelatedItems of cosine zero are counted into that mean. In a scope of a
	// few items the match itself would otherwise be most of it.
	unrelatedItems = 10
	// absentTermWeight is how much a query term that the scope lacks lowers the
	// trust in those it has. A query in other words is then decided by meaning.
	absentTermWeight = 1.0
	// speakerTermWeight is what remains of a term that is a speaker's name. People
	// say each other's names, so it mostly matches what the other person said.
	speakerTermWeight = 0.2
)

// Evidence around the item. "Yes, last Friday" means little without the message before it.
const (
	// earlierWeight is for query terms that the item lacks and a message before it has.
	earlierWeight = 1.7
	// answerWeight is added for terms in a question just before the item.
	answerWeight = 1.4
	// selfContainedLength is the length in terms at which an item takes half of
	// the above. The more it says by itself, the less its neighbours matter.
	selfContainedLength = 30
	// earlierMeaningWeight is for the cosine of the message just before, which may be on the subject in other words.
	earlierMeaningWeight = 1.0
	// replyMeaningWeight is for the cosine of a long reply, which spells out what
	// the message before it was about.
	replyMeaningWeight = 2.0
	// lookupContextShare is how much of all this counts if the query is no question.
	lookupContextShare = 0.25

	// chatKeywordWeight is for the BM25 score of the chat as one document.
	chatKeywordWeight = 0.5
	// chatMeaningWeight is for the cosine of the chat's closest message.
	chatMeaningWeight = 2.5
)

// Evidence in the item's date, if the query names a time.
const (
	// periodWeight is for an item from that time.
	periodWeight = 3.6
	// mentionWeight is for one that speaks of that time, whenever it was said.
	mentionWeight = 5.4
	// nearPeriodWeight is for one just outside. It fades slowly afterwards, since
	// people tell of things days later, and quickly before.
	nearPeriodWeight = 1.4
	fadeAfter        = 7 * 24 * time.Hour
	fadeBefore       = 2 * 24 * time.Hour
)

// Boosts for who spoke.
const (
	// namedSpeakerBoost is for the speaker whom the query names first.
	namedSpeakerBoost = 1.4
	// voiceBoost is for the user's words under "I" or "my", and the assistant's under "you said".
	voiceBoost = 1.35
	// quotedBoost is for the user's words under "I said" or "I mentioned".
	quotedBoost = 2.0
	// userBoost is for the user's words otherwise: replies are long, and match much by chance.
	userBoost = 1.1
	// storyPenalty is for an assistant that says "I" and never "you", when the user asks about themselves.
	storyPenalty = 0.35
	// factBoost is for a fact of importance 0, and importanceBoost is added at
	// importance 1. A fact is a message's point without the rest.
	factBoost       = 1.15
	importanceBoost = 0.3
)

// Boosts for an item's form.
const (
	// substanceExponent favours items with more terms, up to substantialLength.
	// Greetings and thanks are close to every query and answer none.
	substanceExponent = 0.11
	substantialLength = 40
	// firstPersonBoost is for speakers who tell of themselves.
	firstPersonBoost = 1.1
	// namesBoost is for an item that names somebody or something, as most answers do.
	namesBoost = 1.08
	// positionExponent favours the start of a chat, where people bring their news, up to lastPosition
	// messages in. A summary or a course of events is mostly made of those.
	positionExponent         = 0.02
	overviewPositionExponent = 0.15
	lastPosition             = 64
	// whenBoost is for an item that tells a time, if the query asks for one; sizeBoost is the same for a number.
	whenBoost = 1.2
	sizeBoost = 1.15
	// sameQuestionPenalty is for a message that only asks what the query asks,
	// which it does if sameQuestionOverlap of its terms are the query's.
	sameQuestionPenalty = 0.5
	sameQuestionOverlap = 0.7
	// recencyBoost is for the newest candidate over the oldest. It only breaks ties.
	recencyBoost = 1.02
)

// Repeats.
const (
	// duplicateOverlap is the share of terms, on both sides, that makes two items near-duplicates.
	duplicateOverlap = 0.7
	// duplicatePenalty applies for each near-duplicate ranked above an item, down to duplicateFloor.
	duplicatePenalty = 0.75
	duplicateFloor   = 0.25
	// sameChatPenalty applies for each hit from the same chat, since an answer is often spread over several.
	sameChatPenalty = 0.97
	// echoOverlap is the share of either's terms that makes a reply an echo of a
	// user's earlier statement. answerEchoOverlap is enough if they also share a term
	// that the query lacks: the answer. Of an earlier reply it must hold replyEchoOverlap.
	echoOverlap       = 0.6
	answerEchoOverlap = 0.3
	replyEchoOverlap  = 0.9
	// originalShare is how well, beside its echo, an original must match the query by itself.
	originalShare = 0.5
	// echoDepth is how many of the best candidates are checked for being echoes.
	echoDepth = 20
	// tieBreak is the margin that puts one score above another.
	tieBreak = 0.001
)

// The user's statements. These weights are in units of cosine.
const (
	// detailWeight is for a name or a number.
	detailWeight = 0.06
	// preferenceWeight is for a stated preference, if the query heeds those.
	preferenceWeight = 0.1
	// requestWeight is taken off a message that also asks something. It is small, since people bring news with a request.
	requestWeight = 0.03
	// wordinessWeight is taken off for each factor of e by which a statement has more terms than plainLength.
	wordinessWeight = 0.15
	plainLength     = 8
	// leastStatementScore is what a statement needs to be lifted.
	leastStatementScore = 0.05
	// A question about the present lifts updatesLifted, and a request for advice circumstancesLifted, behind the best hit.
	updatesLifted       = 10
	circumstancesLifted = 4
	// Preferences shape an answer but are not one, so they come behind hitsBeforePreferences.
	preferencesLifted     = 3
	hitsBeforePreferences = 3
	// liftStep is the share that each keeps of the score before it, and liftPlaces the most places from one to the next.
	liftStep   = 0.95
	liftPlaces = 2
)

// Relevance. These are the log-odds of a logistic model, which reads the best chanceDepth candidates.
const (
	chanceDepth = 10
	chanceBias  = 3.6
	// closenessOdds is for the best cosine, and leadOdds for its lead over the chanceDepth-th: an answer stands out, and chance matches do not.
	closenessOdds = 6.8
	leadOdds      = 4.3
	// coverageOdds is for the best share of the query's terms. A reply, which has many words, gets replyCoverageShare of it unless it is asked for.
	coverageOdds       = 5.0
	replyCoverageShare = 0.6
	// absentOdds is against each term that the scope has never seen, up to mostAbsent. A long query counts as one of typicalTerms.
	absentOdds   = 1.2
	mostAbsent   = 4
	typicalTerms = 8
	// absentGramShare is what a pair of characters counts for there, since one that spans two words is absent by chance.
	absentGramShare = 0.7
	// dateOdds is for a matching time.
	dateOdds = 5.0
	// sizeOdds is taken off for each factor of e in the number of items, since some of many match by chance.
	// leastItems are counted in, or anything would do in a scope of a few. The fit says nothing of scopes past mostItems.
	sizeOdds   = 1.6
	leastItems = 30
	mostItems  = 600
	// personalOdds is for a query about the user, adviceOdds for one that wants advice, speakerOdds for one
	// that names a speaker, and strangerOdds against one about an unknown name.
	speakerOdds  = 8.0
	personalOdds = 1.7
	adviceOdds   = 1.0
	strangerOdds = 1.7
	// shareExponent is how steeply the other candidates' relevance falls with their share of the best score.
	shareExponent = 0.7
	// unembeddedCloseness stands in for the cosine of a full keyword match that has no vector.
	unembeddedCloseness = 0.6
)

// rerankWeight is a reranker's say beside that of the scores above.
const rerankWeight = 1.0

// The shortlist.
const (
	// depthPerHit is how many items the first estimate puts forward for each hit that may be wanted.
	depthPerHit = 2
	// signalDepth is how many more words and meaning each put forward alone.
	signalDepth = 15
	// originalDepth is how many of the earliest good matches join them, so that
	// no number of repeats can crowd out what they repeat.
	originalDepth = 5
	// statementDepth is how many of the user's closest messages join them for a question about the present or a request for advice.
	statementDepth = 30
	// contextShare stands in for the neighbour weights in the first estimate.
	contextShare = 0.4
)
