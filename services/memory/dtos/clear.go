package dtos

// ClearMemory names the agent and the user whose memory is cleared.
type ClearMemory struct {
	AgentID string `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required unless the key is bound to an agent."`
	UserID  string `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The user \"default\" if omitted, never every user."`
}
