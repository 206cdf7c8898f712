# For tests that drive tests/targets/retention.rb.
module RetentionTarget
  SCRIPT = 'retention.rb'.freeze

  def start_attached(*options, ruby: Rubies::DEBIAN, old_objects: nil)
    start_ruby(SCRIPT, *old_objects, ruby:).tap { memprof!('attach', _1.pid, *options) }
  end

  # Gives the last answer.
  def perform(target, *commands) = commands.map { target.ask(_1) }.last

  # Allocated and retained.
  def counts(profile, mark, class_name = mark.capitalize)
    site(profile, SCRIPT, mark, class_name)&.values_at('allocated', 'retained')
  end
end
