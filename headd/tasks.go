package headd

import (
	"cmp"
	"context"
	"sync"
	"time"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	answerTimeLimit = 30 * time.Second
	// Logs are the one large answer, and all of them are held in memory.
	maxLogsAtOnce = 100
)

// questions are the tasks that wait for answers.
type questions struct {
	mutex  sync.Mutex
	lastID uint64
	open   map[uint64]*question
}

type question struct {
	awaited  map[string]bool
	answers  map[string]*hpcv1.Answer
	complete chan struct{}
}

func (q *questions) pose(names []string) (uint64, *question) {
	posed := &question{awaited: map[string]bool{}, answers: map[string]*hpcv1.Answer{}, complete: make(chan struct{})}
	for _, name := range names {
		posed.awaited[name] = true
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.lastID++
	q.open[q.lastID] = posed
	return q.lastID, posed
}

// answer takes only the first word of a machine that was asked.
func (q *questions) answer(name string, answer *hpcv1.Answer) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if posed := q.open[answer.GetId()]; posed != nil && posed.awaited[name] {
		answer.Name, posed.answers[name] = name, answer
		if delete(posed.awaited, name); len(posed.awaited) == 0 {
			close(posed.complete)
		}
	}
}

func (q *questions) withdraw(id uint64) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	delete(q.open, id)
}

func (s adminService) Ask(ctx context.Context, request *hpcv1.AskRequest) (*hpcv1.AskResponse, error) {
	names, task := request.GetNames(), request.GetTask()
	if len(names) == 0 || len(names) > spec.MaxNodes+len(spec.AllHeadNames()) || task.GetKind() == nil || task.GetLogs() != nil && len(names) > maxLogsAtOnce {
		return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "a question needs a task and machines; logs are read from at most %d", maxLogsAtOnce)
	}
	for i, name := range names {
		names[i] = cmp.Or(name, s.heads.name)
	}
	var posed *question
	task.Id, posed = s.questions.pose(names)
	for _, name := range names {
		if trouble := s.roster.handTask(name, task); trouble != "" {
			s.questions.answer(name, hpcv1.Troubled(task, trouble))
		}
	}
	select {
	case <-posed.complete:
	case <-ctx.Done():
	case <-time.After(answerTimeLimit):
	}
	s.questions.withdraw(task.GetId())
	response := &hpcv1.AskResponse{}
	for _, name := range names {
		answer := posed.answers[name]
		if answer == nil {
			answer = hpcv1.Troubled(task, "its agent did not answer within "+answerTimeLimit.String())
			answer.Name = name
		}
		response.Answers = append(response.Answers, answer)
	}
	return response, nil
}

// handTask says why a machine cannot be asked, or nothing.
func (r *roster) handTask(name string, task *hpcv1.Task) (trouble string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.present[name] == nil {
		return "its agent is not connected"
	}
	select {
	case r.present[name].tasks <- task:
		return ""
	default:
		return "its connection is stalled"
	}
}

func (s nodeService) Reply(ctx context.Context, request *hpcv1.ReplyRequest) (*hpcv1.ReplyResponse, error) {
	s.questions.answer(callerOf(ctx).name(), request.GetAnswer())
	return &hpcv1.ReplyResponse{}, nil
}
