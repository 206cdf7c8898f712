require_relative 'integration_test_case'
require_relative 'process_state'
require_relative 'test_user'

# Runs each test as root and as an ordinary user, who then owns the target, memprof and the folder.
class FaultTestCase < IntegrationTestCase
  # How long a target may take to get over a hold, or to finish a routine by itself.
  SETTLING_TIME = 10

  # scripts/test sets MEMPROF_ONE_USER unless it runs the matrix, which halves these tests' time.
  def self.as_each_user(name, users = TestUser::ALL, &body)
    users = users.last(1) if ENV.key?('MEMPROF_ONE_USER')
    users.each do |user|
      define_method("test_#{name}_as_#{user.name}") do
        @user = user
        user.give(folder)
        instance_exec(&body)
      end
    end
  end

  # For a test that has no meaning, or cannot be set up, without root.
  def self.as_root(name, because:, &body)
    return as_each_user(name, [TestUser::PRESENT], &body) if Process.euid.zero?

    define_method("test_#{name}_as_root") { skip "needs root: #{because}" }
  end

  # The user and the Ruby's version hardly interact, so most Rubies get only the user with fewer rights.
  def self.on_rubies(name, rubies = Rubies::ALL, &body)
    define_method("test_#{name}") { skip Skips::NO_RUBY } if rubies.empty?
    rubies.each do |ruby|
      users = Rubies::OLDEST_AND_NEWEST.include?(ruby) || ruby == rubies.last ? TestUser::ALL : TestUser::ALL.last(1)
      as_each_user("#{name}_on_#{ruby.name}", users) { instance_exec(ruby, &body) }
    end
  end

  def user = @user || TestUser::PRESENT

  # Where the user can read a script of tests/targets.
  def target_path(script) = File.expand_path(script, user.reach(TARGETS))

  def ruby_command(script, *arguments, ruby: Rubies::DEBIAN)
    [*user.ruby_command(ruby), target_path(script), *arguments.map(&:to_s)]
  end

  # `through` is a command that runs first, before the user is changed.
  def start(command, through: [], **options)
    super([*through, *user.prefix, *command], **{ chdir: folder, **options })
  end

  def start_ruby(script, *arguments, ruby: Rubies::DEBIAN, **options)
    start(ruby_command(script, *arguments, ruby: ruby), **options)
  end

  # `fault` is a MEMPROF_FAULT switch.
  def memprof(*arguments, fault: nil, env: {}, through: [], program: user.reach(MEMPROF), **options)
    super(*arguments, env: { 'MEMPROF_FAULT' => fault, **env }, through: [*through, *user.tracer_prefix],
                      program: program, **{ chdir: folder, **options })
  end

  def site(report, script, mark, class_name) = super(report, target_path(script), mark, class_name)

  # Starts a target and yields it. Afterwards it must have the descriptors, signal masks and
  # dispositions, threads and children that it had. Its input is then closed, and all its output and
  # its exit status must be those of a twin that gets the same input and never meets memprof.
  # Takes what start_ruby does. The block must talk to it through `tell`, `read_line` and `ask`.
  def assert_unharmed(script, *arguments, **options)
    target = start_ruby(script, *arguments, **options).extend(Conversation)
    assert_keeps_state(target.pid) { yield target }
    outcome = target.outcome
    twin = start_ruby(script, *arguments, **options).extend(Conversation)
    target.conversation.each { |action, line| action == :tell ? twin.tell(line) : twin.read_line }
    assert_equal twin.outcome, outcome, 'the output or exit status is not as without memprof'
  end

  # The first half of assert_unharmed, for any process.
  def assert_keeps_state(pid)
    before = comparable(ProcessState.settled(pid), pid)
    result = yield
    deadline = now + SETTLING_TIME
    sleep 0.005 until (after = comparable(ProcessState.of(pid), pid)) == before || now > deadline
    assert_equal before, after, "process #{pid} has changed"
    result
  end

  # A test overrides this to leave out what its target changes by itself.
  def comparable(state, _pid) = state

  # Makes a Target remember what was said.
  module Conversation
    def conversation = @conversation ||= []

    def tell(line)
      conversation << [:tell, line]
      super
    end

    def read_line = super.tap { conversation << [:read, _1] }

    def outcome
      status = finish
      { output: conversation.filter_map { |action, line| line if action == :read },
        last_words: Timeout.timeout(Target::TIMEOUT) { output.read },
        exit_status: status.exitstatus, signal: status.termsig }
    end
  end
end
