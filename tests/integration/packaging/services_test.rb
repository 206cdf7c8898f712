require 'yaml'
require_relative '../support/packaging'
require_relative '../support/scraping'
require_relative '../support/test_user'

# The systemd unit and the DaemonSet. No systemd or cluster runs here, so their rights are tried with setpriv.
class ServicesTest < IntegrationTestCase
  include Packaging
  include Scraping

  UNIT = File.read("#{ROOT}/docs/examples/memprof-watch.service")
  DAEMON_SET = YAML.safe_load_file("#{ROOT}/docs/examples/daemonset.yaml")

  def pod = DAEMON_SET.dig('spec', 'template', 'spec')
  def container = pod['containers'].first
  def capabilities = container.dig('securityContext', 'capabilities', 'add')

  def test_systemd_accepts_the_unit
    skip_without_matrix
    File.write("#{folder}/memprof-watch.service", UNIT.sub('ExecStart=memprof', "ExecStart=#{MEMPROF}"))
    # It also speaks of the machine's other units.
    assert_empty run!('systemd-analyze', 'verify', '--man=no', "#{folder}/memprof-watch.service").lines.grep(/memprof/)
  end

  def test_the_daemon_set_has_what_memprof_needs
    assert_equal DAEMON_SET.dig('spec', 'selector', 'matchLabels'), DAEMON_SET.dig('spec', 'template', 'metadata', 'labels')
    assert_equal [true, 0, 'Unconfined'],
                 [pod['hostPID'], container.dig('securityContext', 'runAsUser'), container.dig('securityContext', 'seccompProfile', 'type')]
    assert_equal UNIT[/^CapabilityBoundingSet=(.*)/, 1].split.sort, capabilities.map { "CAP_#{_1}" }.sort
    assert_equal "0.0.0.0:#{container['ports'].first['containerPort']}", container['args'].last
    volume = container['volumeMounts'].first['mountPath']
    assert_empty([container['args'][1], *container['env'].map { _1['value'] }].reject { _1.start_with?(volume) })
    help = memprof!('watch', '--help').out
    [*container['command'], *container['args'], *UNIT.scan(/memprof watch .*|OPTIONS=".*/).join(' ').scan(/--[a-z-]+/)]
      .grep(/\A--/).each { assert_includes help, _1 }
  end

  def test_their_capabilities_are_enough_for_the_process_of_another_user
    skip 'needs root' unless TestUser::NOBODY
    user = TestUser::NOBODY
    target = start([*user.prefix, *user.ruby_command(Rubies::DEBIAN), user.reach("#{TARGETS}/scraped_leak.rb")])
    bounds = ['-all', *capabilities.map { "+#{_1.downcase}" }].join(',')
    watch = start_listening(target.pid, '--snapshot-at', '1M', through: ['setpriv', '--no-new-privs', "--bounding-set=#{bounds}"])
    await_watched(1)
    wait_until('the leak is in the profile') { profile('heap').total('inuse_space', 'Audit.record').positive? || !sleep(0.1) }
    await_metric('holder_bytes') { _1.keys.grep(/Audit::EVENTS/).any? } if ENV['MEMPROF_RUBIES']
    Process.kill(:TERM, watch.pid)
    assert watch.finish.success?, watch_log
    assert_equal false, json('inspect', target.pid)['process']['attached']
  end
end
