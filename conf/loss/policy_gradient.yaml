_target_: components.learning.losses.policy_gradient.PolicyGradient
