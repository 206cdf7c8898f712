require_relative 'integration_test_case'

# Runs a command in a tmux of the test's own, types at it and reads its screen.
class TerminalTestCase < IntegrationTestCase
  # Notes what the command leaves behind, and then keeps the screen as it is.
  WRAPPER = <<~'SH'.freeze
    trap : INT QUIT
    stty -g >settings-before
    sh -c 'echo $$ >pid; exec "$@"' - "$@"
    status=$?
    stty -g >settings-after
    echo "status $status"
    read -r _
  SH

  def open_terminal(*command, env: {}, columns: 100, lines: 24)
    @tmux = start([*tmux_command, '-f', File::NULL, '-D'], ready: false, env: { 'LANG' => 'C.UTF-8', 'LC_ALL' => nil })
    wait_until('tmux listens') { system(*tmux_command, '-N', 'set-option', '-g', 'status', 'off', err: File::NULL) }
    env = { **memprof_env, 'LANG' => 'C.UTF-8', 'NO_COLOR' => '', **env }
    tmux('new-session', '-d', '-c', folder, '-x', columns, '-y', lines,
         'sh', '-c', WRAPPER, '-', 'env', *env.map { _1.join('=') }, *command)
  end

  # As when a connection drops.
  def lose_terminal = @tmux.kill

  def tmux(*arguments)
    output, status = Open3.capture2e(*tmux_command, '-N', *arguments.map(&:to_s))
    assert status.success?, "tmux #{arguments.first}: #{output}"
    output
  end

  def press(*keys) = tmux('send-keys', *keys)

  def screen(*options) = tmux('capture-pane', '-p', *options)

  # Gives the first screen that has all of them, and for which the block holds.
  def await_screen(*patterns)
    last = nil
    wait_until('the screen is as expected') do
      last = screen
      found = patterns.all? { _1.is_a?(Regexp) ? last.match?(_1) : last.include?(_1) }
      next last if found && (!block_given? || yield(last))

      sleep 0.02
      nil
    end
  rescue Minitest::Assertion => e
    flunk "#{e.message}: #{patterns.inspect}\n#{last}"
  end

  def command_pid = Integer(wait_until('the command runs') { File.size?("#{folder}/pid") && File.read("#{folder}/pid") })

  # The command has ended with this status, and left the terminal as it found it.
  def assert_ends(*patterns, status: 0)
    last = await_screen(/^status \d+/, *patterns)
    assert_match(/^status #{status}$/, last)
    assert_equal File.read("#{folder}/settings-before"), File.read("#{folder}/settings-after")
    assert_equal "0 1\n", tmux('display-message', '-p', '#{alternate_on} #{cursor_flag}')
    last
  end

  private

  def tmux_command = ['tmux', '-u', '-S', File.join(folder, 'tmux')]
end
