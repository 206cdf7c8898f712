require_relative 'on_request'

# For tests of the forms in which memprof leaves the build folder.
module Packaging
  include OnRequest

  BUILD = File.dirname(IntegrationTestCase::MEMPROF)
  OWN_MOUNTS = %w[unshare --mount].freeze

  def run!(*command, **options)
    output, status = Open3.capture2e(*command, **options)
    assert status.success?, "#{command.join(' ')}: #{status}\n#{output}"
    output
  end

  # For a command that runs the build tool, as scripts/lint may be doing too.
  def run_in_build!(*command) = run!('flock', "#{BUILD}/lock", *command, chdir: folder)

  def prefix = File.join(folder, 'a prefix')

  def install = run!('cmake', '--install', BUILD, '--prefix', prefix)

  def files_under(root) = Dir.glob('**/*', base: root).select { File.file?(File.join(root, _1)) }

  def may_mount? = system(*OWN_MOUNTS, 'true', err: File::NULL) || (ENV['CI'] && flunk('this needs the right to mount'))

  # A command under which the checkout and the build are empty folders, if this user may do that.
  def without_checkout
    return [] unless may_mount?

    [*OWN_MOUNTS, 'sh', '-ec', 'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; shift 2; exec "$@"', '-',
     BUILD, IntegrationTestCase::ROOT]
  end

  # The options are for each memprof command.
  def assert_attaches_reports_and_detaches(ruby: Rubies::DEBIAN, **options)
    options = { chdir: folder, through: without_checkout, **options }
    target = start_idle(ruby: ruby)
    image = read_only_image(target.pid)
    memprof!('attach', target.pid, **options)
    assert_equal 1, keepers.size
    assert_equal 'done', target.ask(1000)
    assert_match(/ 1,000 .* Widget /, memprof!('report', **options).out)
    assert_equal 'done', target.ask(2000)
    assert_includes memprof!('detach', target.pid, **options).err, "Detached from process #{target.pid}"
    assert_equal image, read_only_image(target.pid)
    report(target.pid, **options).tap do |saved|
      assert_equal ['detached', 3000], [saved['process']['state'], widgets(saved)]
      assert_equal saved['objects']['vm_allocated'], saved['objects']['allocated']
    end
  end
end
